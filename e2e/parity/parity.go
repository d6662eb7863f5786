// Package parity holds the agent's events to those of the real provider.
package parity

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/spec"
	"github.com/ol-agent/ol-agent/internal/compare"
)

// Environ is what the agent needs to name jobs as the locked provider does.
var Environ = []string{"AIRFLOW__OL_AGENT__QUERY_JOB_NAME=hll_query"}

// Unintended lists the differences between two files of events that
// docs/switching.md does not explain for that evidence. It is empty if there are none.
func Unintended(providerFile, agentFile string, evidence compare.Evidence) string {
	return unintended(providerFile, agentFile, evidence, func(compare.Difference) bool { return false })
}

func unintended(providerFile, agentFile string, evidence compare.Evidence, known func(compare.Difference) bool) string {
	provider, err := compare.ReadPath(providerFile)
	if err != nil {
		return err.Error()
	}
	agent, err := compare.ReadPath(agentFile)
	if err != nil {
		return err.Error()
	}
	result := compare.Compare(provider, agent, evidence)
	if result.Matched == 0 {
		return "the provider and the agent have no run in common"
	}
	var text strings.Builder
	compare.WriteSummary(&text, result.Differences)
	left := slices.DeleteFunc(result.Differences, func(d compare.Difference) bool { return d.Intended != "" || known(d) })
	if len(left) == 0 {
		return ""
	}
	compare.WriteDetails(&text, left)
	return "A is the provider, and B the agent.\n" + text.String()
}

// Check fails the test on any difference that is not intended, and on any event
// of the agent's that OpenLineage's schemas refuse. It does not compare the jobs
// whose names begin with one of except.
func Check(t *testing.T, providerFile, agentFile string, evidence compare.Evidence, except ...string) {
	t.Helper()
	excepted := func(d compare.Difference) bool {
		return slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(d.Job, prefix) })
	}
	if differences := unintended(providerFile, agentFile, evidence, excepted); differences != "" {
		t.Error(differences)
	}
	checkSchemas(t, agentFile)
}

func checkSchemas(t *testing.T, agentFile string) {
	t.Run("schemas", func(t *testing.T) {
		validator := spec.New(t)
		events, err := os.ReadFile(agentFile)
		if err != nil {
			t.Fatal(err)
		}
		for event := range bytes.Lines(events) {
			if err := validator.Check(event); err != nil {
				t.Fatalf("%v\n%s", err, event)
			}
		}
	})
}
