package e2e

import (
	"testing"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestBackfillOfEachRecordedVersion(t *testing.T) {
	eachRecording(t, func(t *testing.T, _ string, recorded recording.Recording) *agent { return newAgent(t, recorded.Home) })
}

// Each version's real API server shows the recorded database.
func TestAPIBackfillOfEachRecordedVersion(t *testing.T) {
	testenv.Long(t)
	eachRecording(t, func(t *testing.T, version string, recorded recording.Recording) *agent {
		return onAPI(t, testenv.Airflow(t, testenv.AirflowOptions{
			Env: recording.Env(version), DatabaseURL: recorded.DatabaseURL, APIOnly: true,
			// Small pages make every list span several. Without its logs at hand, the server would ask the workers.
			Settings: map[string]string{"api.maximum_page_limit": "5", "api.fallback_page_limit": "5", "logging.base_log_folder": recorded.Logs},
		}))
	})
}

func eachRecording(t *testing.T, build func(*testing.T, string, recording.Recording) *agent) {
	for _, version := range recording.Versions {
		t.Run(version, func(t *testing.T) {
			recorded := recording.Open(t, version)
			agent := build(t, version, recorded)
			runs := agent.backfill(t)
			got, want := reported(runs), witnessed(t, recorded.ListenerEvents, version).afterwards()
			for _, name := range agent.blind {
				got[name], want[name] = nil, nil
			}
			if err := compareStories(got, want); err != nil {
				t.Error(err)
			}
			checkProviderIDs(t, runs, recorded.ProviderEvents)
			checkLineage(t, runs, agent.blind...)
			agent.checkOutput(t)
		})
	}
}
