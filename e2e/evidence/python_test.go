package evidence_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestTheCompanionsOwnTests(t *testing.T) {
	cmd := exec.Command(testenv.Python(t, "airflow"), "-B", "-m", "unittest", "tests/test_companion.py")
	cmd.Dir, cmd.Env = testenv.Root(t, "companion"), []string{"AIRFLOW_HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	testenv.Run(t, cmd)
}
