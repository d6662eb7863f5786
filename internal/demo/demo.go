// Package demo bundles a small database, with its task logs, that Airflow wrote
// while it ran examples/dags/shop. `go run ./e2e/drive demo` records it again.
package demo

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed airflow.zip
var recording string

// Unpack writes the database and the logs into dir, which must not hold them yet.
func Unpack(dir string) (databaseURL, logFolder string, err error) {
	archive, err := zip.NewReader(strings.NewReader(recording), int64(len(recording)))
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		err = os.CopyFS(dir, archive)
	}
	if err != nil {
		return "", "", fmt.Errorf("unpack the demo's database: %w", err)
	}
	return "sqlite:///" + filepath.Join(dir, "airflow.db"), filepath.Join(dir, "logs"), nil
}
