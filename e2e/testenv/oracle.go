package testenv

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// AskAirflow runs a Python script where Airflow is installed, with request as
// JSON on standard input. It decodes into answer the JSON that the script writes
// to the file named by its first argument, since Airflow logs to standard output.
func AskAirflow(t testing.TB, script string, request, answer any) {
	t.Helper()
	python, home := Python(t, "airflow"), t.TempDir()
	input, err := json.Marshal(request)
	must(t, err)
	path := filepath.Join(home, "answer.json")
	cmd := exec.Command(python, script, path)
	cmd.Env = []string{"HOME=" + home, "AIRFLOW_HOME=" + home, "PATH=" + os.Getenv("PATH"), "PYTHONUTF8=1"}
	cmd.Stdin = bytes.NewReader(input)
	Run(t, cmd)
	written, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(written, answer))
}
