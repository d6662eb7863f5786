// Package recording keeps what a real Airflow wrote while it played the
// scenario, so that every version can be tested without running it.
package recording

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// Versions lists the tested releases of Airflow, oldest first.
var Versions = []string{"2.11", "3.0", "3.1", "3.4"}

// A recording's warehouse is postgres://warehouse:5432/shop, and its Airflow is
// at APIURL, whatever they were while it ran.
const (
	APIURL            = "http://localhost:8080"
	warehouseHost     = "warehouse"
	warehousePort     = 5432
	warehouseDatabase = "shop"
)

// Recording is an unpacked copy, which the test may change.
type Recording struct {
	// Home can stand as AIRFLOW_HOME: its airflow.cfg has the namespace, the
	// Fernet key, the database and the logs.
	Home        string
	DatabaseURL string
	// Logs is the folder of task logs; the other two are files of JSON lines.
	Logs, ProviderEvents, ListenerEvents string
}

// Env returns the name in e2e/locks of a version's environment.
func Env(version string) string {
	if version == Versions[len(Versions)-1] {
		return "airflow"
	}
	return "airflow-" + version
}

// Path returns the archive of a version.
func Path(t testing.TB, version string) string {
	t.Helper()
	return testenv.Root(t, "e2e", "recording", "testdata", "airflow-"+version+".zip")
}

// Open unpacks the recording of a version.
func Open(t testing.TB, version string) Recording {
	t.Helper()
	archive, err := zip.OpenReader(Path(t, version))
	must(t, err)
	defer archive.Close()
	home := t.TempDir()
	must(t, os.CopyFS(home, archive))
	r := Recording{
		Home:           home,
		DatabaseURL:    "sqlite:///" + filepath.Join(home, "airflow.db"),
		Logs:           filepath.Join(home, "logs"),
		ProviderEvents: filepath.Join(home, "provider.jsonl"),
		ListenerEvents: filepath.Join(home, "listener.jsonl"),
	}
	settings := testenv.StackSettings(t)
	settings["database.sql_alchemy_conn"] = r.DatabaseURL
	settings["logging.base_log_folder"] = r.Logs
	settings["api.base_url"] = APIURL
	testenv.WriteConfig(t, home, settings)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
