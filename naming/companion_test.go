package naming

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheCompanionRecordsTheLocatingKeys(t *testing.T) {
	source, err := os.ReadFile("../companion/ol_agent_companion/hooks.py")
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.Fields(submatch(regexp.MustCompile(`(?s)LOCATING_KEYS = .*?"""(.*?)"""`), string(source)))
	if slices.Sort(recorded); !slices.Equal(recorded, slices.Sorted(slices.Values(locatingKeys))) {
		t.Errorf("the companion records %v, and names need %v", recorded, locatingKeys)
	}
}
