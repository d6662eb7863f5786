package factory_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/factory"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func destinations(t testing.TB, options factory.Options, config string) ([]transport.Destination, error) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(config))
	decoder.UseNumber()
	var object map[string]any
	must(t, decoder.Decode(&object))
	return factory.Destinations(object, options)
}

func openWith(t testing.TB, options factory.Options, format string, args ...any) transport.Sender {
	t.Helper()
	all, err := destinations(t, options, fmt.Sprintf(format, args...))
	must(t, err)
	if len(all) != 1 {
		t.Fatalf("%d destinations", len(all))
	}
	t.Cleanup(func() { all[0].Sender.Close() })
	return all[0].Sender
}

func open(t testing.TB, format string, args ...any) transport.Sender {
	t.Helper()
	return openWith(t, factory.Options{}, format, args...)
}

func events(names ...string) (batch []lineage.Message) {
	for _, name := range names {
		batch = append(batch, transporttest.Event(name))
	}
	return batch
}

func sendOne(t testing.TB, sender transport.Sender, want transport.Outcome) transport.Result {
	t.Helper()
	return transporttest.Expect(t, sender, events("job"), want)[0]
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got the error %v, want one with %q and no secret", err, part)
	}
}

func readLines(t testing.TB, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return splitLines(string(text))
}

func splitLines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

// serviceAccount writes a key whose tokens come from a stand-in on loopback.
func serviceAccount(t testing.TB) (path string, tokens *transporttest.Backend) {
	t.Helper()
	tokens = transporttest.NewBackend(t, nil).Answer(transporttest.Reply(200, `{"access_token":"granted","expires_in":3600}`))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	text, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "agent@example.invalid", "token_uri": tokens.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	must(t, err)
	path = filepath.Join(t.TempDir(), "key.json")
	must(t, os.WriteFile(path, text, 0o600))
	return path, tokens
}
