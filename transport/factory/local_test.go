package factory_test

import (
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

const appending = `{"type": "file", "append": true, "log_file_path": %q}`

func TestALineCutAnywhereIsRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	sender := open(t, appending, path)
	next := string(transporttest.Event("job").Body)
	check := func(before string, want ...string) {
		t.Helper()
		must(t, os.WriteFile(path, []byte(before), 0o600))
		sendOne(t, sender, transport.Delivered)
		if got := readLines(t, path); !slices.Equal(got, append(want, next)) {
			t.Errorf("after %.80q: %.80q", before, got)
		}
	}
	const line = `{"a":[1.5e3,true,null],"名":"\u00e9\"}"}`
	for cut := range len(line) {
		check("{}\n"+line[:cut], "{}")
	}
	check(`{"long":"` + strings.Repeat("x", 20_000))
	check("{}\n{\"a\x00\x00\x00", "{}")
	check("{}\n"+line, "{}", line)
	check("somebody's note", "somebody's note")
}

func TestAFullDiskLeavesNoPartOfABatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	sender := open(t, appending, path)
	sendOne(t, sender, transport.Delivered)

	// A limit on the size of files fails a write halfway, as a full disk does.
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	signal.Ignore(syscall.SIGXFSZ)
	batch := events("fits", strings.Repeat("x", 9<<20))
	func() {
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 8 << 20, Max: limit.Max}))
		defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
		transporttest.Expect(t, sender, batch, transport.Hold)
	}()
	if lines := readLines(t, path); len(lines) != 1 {
		t.Fatalf("%.50q", lines)
	}
	transporttest.Expect(t, sender, batch, transport.Delivered)
	if lines := readLines(t, path); len(lines) != 3 {
		t.Fatalf("%.50q", lines)
	}
}

func TestARotatedFileIsStartedAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	sender := open(t, appending, path)
	sendOne(t, sender, transport.Delivered)
	must(t, os.Rename(path, path+".1"))
	sendOne(t, sender, transport.Delivered)
	if len(readLines(t, path)) != 1 || len(readLines(t, path+".1")) != 1 {
		t.Error("the old file was written to")
	}
}

func TestAPipeWithoutAReaderDoesNotBlock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	sendOne(t, open(t, appending, path), transport.Retry)
}

func TestDebugFilesAreNamedAfterTheJob(t *testing.T) {
	folder := t.TempDir()
	sender := open(t, `{"type": "file", "debug_mode": true, "log_file_path": "%s/ol"}`, folder)
	transporttest.Expect(t, sender, events("shop/é load", strings.Repeat("名", 200)), transport.Delivered)
	entries, err := os.ReadDir(folder)
	must(t, err)
	if len(entries) != 2 || !regexp.MustCompile(`^ol-\d{6}T\d{6}\.\d{6}-shop__é__load-START\.json$`).MatchString(entries[0].Name()) {
		t.Fatal(entries)
	}
	if lines := readLines(t, filepath.Join(folder, entries[0].Name())); lines[1] != `  "eventType": "START",` {
		t.Error(lines)
	}
}

func TestACommandsExitStatusIsItsAnswer(t *testing.T) {
	script := func(text string) transport.Sender {
		return open(t, `{"type": "command", "timeout": 30, "command": ["sh", "-c", %q]}`, text)
	}
	wantError(t, sendOne(t, script("echo it broke >&2; exit 1"), transport.Retry).Err, "exit status 1: it broke")
	sendOne(t, script("kill -9 $$"), transport.Retry)
	sendOne(t, script("exit 77"), transport.Hold)
	sendOne(t, open(t, `{"type": "command", "command": "/nowhere/program 'an argument'"}`), transport.Hold)
	transporttest.Expect(t, script("if grep -q bad; then exit 65; fi"), events("a", "bad", "b", "c"),
		transport.Delivered, transport.Reject, transport.Delivered, transport.Delivered)
	unread := transporttest.Expect(t, script("true"), events(strings.Repeat("x", 1<<20)), transport.Hold)
	wantError(t, unread[0].Err, "without reading")
	stuck := open(t, `{"type": "command", "timeout": 0.1, "command": "sh -c 'sleep 600; true'"}`)
	if result := stuck.Send(t.Context(), events(strings.Repeat("x", 1<<20)))[0]; result.Outcome != transport.Retry {
		t.Error(result)
	}
}

func BenchmarkSend(b *testing.B) {
	backend := transporttest.NewBackend(b, nil)
	event := transporttest.Event(strings.Repeat("a task of the shop, ", 300))
	for name, sender := range map[string]transport.Sender{
		"file": open(b, appending, filepath.Join(b.TempDir(), "events")),
		"http": open(b, `{"type": "http", "url": %q}`, backend.URL),
		"gzip": open(b, `{"type": "http", "url": %q, "compression": "gzip"}`, backend.URL),
	} {
		b.Run(name, func(b *testing.B) {
			batch := slices.Repeat(append(events(), event), min(1000, sender.Limits().Messages))
			b.SetBytes(int64(len(event.Body) * len(batch)))
			for b.Loop() {
				transporttest.Expect(b, sender, batch, transport.Delivered)
				backend.Take()
			}
		})
	}
}
