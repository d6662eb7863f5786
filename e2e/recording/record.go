package recording

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// DataHubFile is where, in Home, DataHub's plugin writes if it is installed.
const DataHubFile = "datahub.json"

// Start starts an Airflow on SQLite, for Save.
func Start(t testing.TB, options testenv.AirflowOptions) *testenv.AirflowServer {
	t.Helper()
	options.DatabaseURL = testenv.SQLite(t)
	options.Postgres = testenv.StartPostgres(t)
	options.Warehouse = warehouseDatabase
	// Any function without arguments that gives a neutral string would do.
	options.Settings = map[string]string{"core.hostname_callable": "platform.system"}
	options.Environ = append(options.Environ, "USER=airflow")
	return testenv.Airflow(t, options)
}

// Save stops Airflow and writes its database, task logs and witnesses to an
// archive. Only what names this machine is changed.
func Save(t testing.TB, a *testenv.AirflowServer, path string) {
	t.Helper()
	a.Stop()
	local := localNames(t, a)
	files := map[string][]byte{"airflow.db": neutralDatabase(t, a, local)}
	replacer := strings.NewReplacer(slices.Concat(local...)...)
	home := os.DirFS(a.Home)
	must(t, fs.WalkDir(home, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && (strings.HasPrefix(name, "logs/dag_id=") || strings.HasSuffix(name, ".jsonl") || name == DataHubFile) {
			var text []byte
			text, err = fs.ReadFile(home, name)
			files[name] = []byte(replacer.Replace(string(text)))
		}
		return err
	}))
	traces := traces(t)
	for name, content := range files {
		if at := traces.FindIndex(content); at != nil {
			t.Errorf("%s names this machine: %q", name, content[max(0, at[0]-60):min(len(content), at[1]+100)])
		}
	}
	if !t.Failed() {
		writeArchive(t, path, files)
	}
}

// localNames pairs each name that belongs to this run with a neutral one.
func localNames(t testing.TB, a *testenv.AirflowServer) [][]string {
	t.Helper()
	warehouse, err := url.Parse(a.WarehouseURL)
	must(t, err)
	python := exec.Command(filepath.Join(a.Environment(), "bin", "python"), "-c", "import os; print(os.path.dirname(os.__file__), end='')")
	return [][]string{
		{a.Home, "/opt/airflow"},
		{a.Environment(), "/opt/venv"},
		{testenv.Run(t, python), "/opt/python"},
		{a.URL, APIURL},
		{warehouse.Host, fmt.Sprint(warehouseHost, ":", warehousePort)},
	}
}

// traces matches what must not be found in a recording.
func traces(t testing.TB) *regexp.Regexp {
	t.Helper()
	host, err := os.Hostname()
	must(t, err)
	home, err := os.UserHomeDir()
	must(t, err)
	return regexp.MustCompile(fmt.Sprintf(`\b%s\b|%s/|%s|ol-agent-test`,
		regexp.QuoteMeta(host), regexp.QuoteMeta(home), regexp.QuoteMeta(testenv.Root(t))))
}

func neutralDatabase(t testing.TB, a *testenv.AirflowServer, local [][]string) []byte {
	t.Helper()
	db := testenv.OpenSQLite(t, a.DatabaseURL)
	run := func(query string, args ...any) {
		_, err := db.Exec(query, args...)
		must(t, err)
	}
	for _, column := range columns(t, db) {
		for _, pair := range local {
			run(fmt.Sprintf(`UPDATE %q SET %[2]q = replace(%[2]q, ?1, ?2) WHERE typeof(%[2]q) = 'text' AND instr(%[2]q, ?1)`,
				column[0], column[1]), pair[0], pair[1])
		}
	}
	run("UPDATE connection SET host = ?, port = ?", warehouseHost, warehousePort)
	// The audit log of a command holds the host's own name, whatever the settings.
	run("UPDATE log SET extra = NULL WHERE event LIKE 'cli%'")
	var verdict string
	must(t, db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	if verdict != "ok" {
		t.Fatalf("Airflow has damaged its database: %s", verdict)
	}
	path := filepath.Join(t.TempDir(), "airflow.db")
	// The copy has no free pages, which would keep the old text, and no journal.
	run("VACUUM INTO ?", path)
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// columns lists the table and the name of every column.
func columns(t testing.TB, db *sql.DB) (all [][2]string) {
	t.Helper()
	rows, err := db.Query("SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'")
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var column [2]string
		must(t, rows.Scan(&column[0], &column[1]))
		all = append(all, column)
	}
	must(t, rows.Err())
	return all
}

func writeArchive(t testing.TB, path string, files map[string][]byte) {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.BestCompression)
	})
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := archive.Create(name)
		must(t, err)
		_, err = file.Write(files[name])
		must(t, err)
	}
	must(t, archive.Close())
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, packed.Bytes(), 0o644))
}
