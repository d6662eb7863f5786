package factory_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/factory"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

// Kafka meets the contract in TestKafka, which has the broker.
func TestContract(t *testing.T) {
	key, _ := serviceAccount(t)
	for name, config := range map[string]string{
		"http":       `{"type": "http", "url": %q}`,
		"async_http": `{"type": "async_http", "url": %q, "compression": "gzip", "max_queue_size": 5}`,
		"datadog":    `{"type": "datadog", "site": %q, "apiKey": "s3cret"}`,
		"gcplineage": `{"type": "gcplineage", "url": %q, "project_id": "p", "credentials_path": "` + key + `"}`,
		"failover":   `{"type": "composite", "continue_on_success": false, "transports": [{"type": "http", "url": %[1]q}, {"type": "http", "url": %[1]q}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			backend := transporttest.NewBackend(t, nil)
			var stored []string
			transporttest.Contract(t, transporttest.Rig{
				Sender: open(t, config, backend.URL),
				Stored: func(int) []string {
					for _, request := range backend.Take() {
						if request.Method == http.MethodPost {
							stored = append(stored, request.Body)
						}
					}
					return stored
				},
				Break: func() func() {
					backend.Answer(transporttest.Reply(503, ""))
					return func() { backend.Answer(nil).Take() }
				},
			})
		})
	}

	inFolder := func(t *testing.T, config string) {
		folder := filepath.Join(t.TempDir(), "events")
		must(t, os.Mkdir(folder, 0o700))
		must(t, os.WriteFile(filepath.Join(folder, "keep"), []byte("#!/bin/sh\ncat >>\"$1\"\n"), 0o700))
		transporttest.Contract(t, transporttest.Rig{
			Sender: open(t, config, folder),
			Stored: func(int) (lines []string) {
				paths, _ := filepath.Glob(filepath.Join(folder, "*out*"))
				for _, path := range paths {
					lines = append(lines, readLines(t, path)...)
				}
				return lines
			},
			Break: func() func() {
				must(t, os.Rename(folder, folder+".away"))
				return func() { must(t, os.Rename(folder+".away", folder)) }
			},
		})
	}
	t.Run("file of lines", func(t *testing.T) {
		inFolder(t, `{"type": "file", "log_file_path": "file://%s/out", "append": "True"}`)
	})
	t.Run("file for each event", func(t *testing.T) { inFolder(t, `{"type": "file", "log_file_path": "%s/out"}`) })
	t.Run("command", func(t *testing.T) { inFolder(t, `{"type": "command", "command": ["%[1]s/keep", "%[1]s/out"]}`) })
	t.Run("console", func(t *testing.T) {
		var out bytes.Buffer
		transporttest.Contract(t, transporttest.Rig{
			Sender: openWith(t, factory.Options{Console: &out}, `{"type": "console"}`),
			Stored: func(int) []string { return splitLines(out.String()) },
		})
	})
	t.Run("noop", func(t *testing.T) { sendOne(t, open(t, `{"type": "noop"}`), transport.Delivered) })
}
