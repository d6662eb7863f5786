package testenv

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"
)

// AskDataHub calls a function of transport/datahub/testdata/sdk.py, which runs DataHub's own code.
func AskDataHub(t testing.TB, answer any, function string, arguments ...any) {
	t.Helper()
	Long(t)
	request, err := json.Marshal(append([]any{function}, arguments...))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(Python(t, "airflow-datahub"), Root(t, "transport", "datahub", "testdata", "sdk.py"))
	cmd.Env = []string{"DATAHUB_TELEMETRY_ENABLED=false", "NO_GCE_CHECK=true", "AWS_EC2_METADATA_DISABLED=true", "HOME=" + t.TempDir()}
	cmd.Stdin = bytes.NewReader(request)
	if err := json.Unmarshal([]byte(Run(t, cmd)), &answer); err != nil {
		t.Fatal(err)
	}
}
