package main

import (
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ol-agent": main}) }

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}

func TestATimeReadsAsPeopleTypeIt(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-12-01T00:00:00Z": {"2026-12-01", " 2026/12/1\r\n", "20261201", "2026-12-01T00:00:00z", "2026-12-01 00:00 utc"},
		"2026-12-01T07:30:00Z": {"2026-12-01T08:30:00+01:00", "2026-12-01 08:30:00 +0100", "2026-12-01 02:30-05", "20261201T073000Z"},
	} {
		for _, text := range spellings {
			var flag timeFlag
			if err := flag.Set(text); err != nil || time.Time(flag).UTC().Format(time.RFC3339) != want {
				t.Errorf("%q reads as %s: %v", text, time.Time(flag), err)
			}
		}
	}
	var week timeFlag
	if err := week.Set("7d"); err != nil || time.Since(time.Time(week)).Round(time.Hour) != 7*24*time.Hour {
		t.Errorf("7d reads as %s: %v", time.Time(week), err)
	}
	for _, text := range []string{"01/12/2026", "12-01-26", "yesterday", "-3h", "2026-13-01", ""} {
		if err := new(timeFlag).Set(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
