package factory_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

// emitWithPython returns the events that the Python client has sent.
func emitWithPython(t *testing.T, env, config string, jobs ...string) (batch []lineage.Message) {
	t.Helper()
	cmd := exec.Command(testenv.Python(t, env), append([]string{"testdata/emit.py", config}, jobs...)...)
	cmd.Env = []string{"NO_GCE_CHECK=true", "AWS_EC2_METADATA_DISABLED=true", "HOME=" + t.TempDir()}
	for i, line := range splitLines(testenv.Run(t, cmd)) {
		batch = append(batch, lineage.Message{Key: "run:test/" + jobs[i], Body: []byte(line)})
	}
	return batch
}

// essence leaves out what an HTTP library adds by itself.
func essence(t *testing.T, requests []transporttest.Request) []transporttest.Request {
	for i := range requests {
		request := &requests[i]
		for _, name := range []string{"User-Agent", "Accept", "Accept-Encoding", "Connection", "Content-Length", "X-Goog-Api-Client", "X-Goog-Request-Params"} {
			request.Header.Del(name)
		}
		request.URI = regexp.MustCompile(`requestId=[-0-9a-f]{36}.*`).ReplaceAllString(request.URI, "requestId=")
		if request.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
			form, err := url.ParseQuery(request.Body)
			must(t, err)
			request.Body = form.Encode()
		} else {
			var body any
			must(t, json.Unmarshal([]byte(request.Body), &body))
			request.Body = fmt.Sprint(body)
		}
	}
	return requests
}

func compareRequests(t *testing.T, env, config string) {
	backend := transporttest.NewBackend(t, nil).Answer(transporttest.Reply(200, `{"access_token": "granted", "expires_in": 3600}`))
	config = strings.NewReplacer("URL", backend.URL, "HOST", backend.Listener.Addr().String()).Replace(config)
	batch := emitWithPython(t, env, config, "shop.naïve")
	want := essence(t, backend.Take())
	transporttest.Expect(t, open(t, "%s", config), batch, transport.Delivered)
	if diff := cmp.Diff(want, essence(t, backend.Take())); diff != "" || len(want) == 0 {
		t.Errorf("-Python +ours:\n%s", diff)
	}
}

func TestRequestsEqualThePythonClients(t *testing.T) {
	for name, config := range map[string]string{
		"a base with a slash": `{"type": "http", "url": " URL/openlineage/ ", "retry": {"total": 1}}`,
		"a base without":      `{"type": "http", "url": "URL/dropped?a=b", "endpoint": "events/receive?v=2"}`,
		"no endpoint":         `{"type": "http", "url": "URL/whole?a=b", "endpoint": ""}`,
		"a user in the URL":   `{"type": "http", "url": "http://me:p%40ss@HOST", "auth": {"type": "api_key", "apiKey": "k"}}`,
		"key and headers":     `{"type": "http", "url": "URL", "compression": "gzip", "auth": {"type": "api_key", "apiKey": 123}, "custom_headers": {"x-team": 7}}`,
		"async":               `{"type": "async_http", "url": "URL", "compression": "gzip", "auth": {"type": "api_key", "api_key": "k"}}`,
		"jwt":                 `{"type": "http", "url": "URL", "auth": {"type": "jwt", "apiKey": "k &=", "tokenEndpoint": "URL/token?a=b"}}`,
		"oauth2":              `{"type": "http", "url": "URL", "auth": {"type": "oauth2", "clientId": "a b", "clientSecret": "c:d", "scope": "e f", "tokenEndpoint": "URL/token"}}`,
		"oauth2 in the body": `{"type": "http", "url": "URL", "auth": {"type": "oauth2", "client_id": "a", "client_secret": "b",
			"clientAuthMethod": "client_secret_post", "tokenEndpoint": "URL/token"}}`,
		"datadog": `{"type": "datadog", "site": "URL", "apiKey": "k"}`,
	} {
		t.Run(name, func(t *testing.T) { compareRequests(t, "airflow", config) })
	}
}

func TestFileNamesAreShapedLikeThePythonClients(t *testing.T) {
	for _, debug := range []bool{false, true} {
		folder := t.TempDir()
		config := fmt.Sprintf(`{"type": "file", "log_file_path": "%s/events", "debug_mode": %t}`, folder, debug)
		transporttest.Expect(t, open(t, "%s", config), emitWithPython(t, "airflow", config, "shop/naïve job"), transport.Delivered)
		paths, _ := filepath.Glob(folder + "/*")
		shape := func(path string) string {
			return regexp.MustCompile(`\d`).ReplaceAllString(path, "0") + strings.Join(readLines(t, path), "\n")
		}
		if len(paths) != 2 || shape(paths[0]) != shape(paths[1]) {
			t.Error(paths)
		}
	}
}

func TestTheDocumentedCommandRunsAPythonTransport(t *testing.T) {
	page, err := os.ReadFile(testenv.Root(t, "docs", "transports.md"))
	must(t, err)
	_, script, _ := strings.Cut(string(page), "```python\n")
	script, _, _ = strings.Cut(script, "```")
	backend := transporttest.NewBackend(t, nil)
	sender := open(t, `{"type": "command", "command": [%q, "-c", %q, %q]}`, testenv.Python(t, "airflow"), script,
		`{"type": "openlineage.client.transport.http.HttpTransport", "url": "`+backend.URL+`"}`)
	transporttest.Expect(t, sender, events("a", "b"), transport.Delivered)
	if got := backend.Take(); len(got) != 2 || !strings.Contains(got[1].Body, `"name": "b"`) {
		t.Errorf("%+v", got)
	}
	backend.Answer(transporttest.Reply(429, ""))
	wantError(t, sendOne(t, sender, transport.Retry).Err, "429")
}

func TestGoogleRequestsEqualItsLibrarys(t *testing.T) {
	testenv.Long(t)
	key, _ := serviceAccount(t)
	compareRequests(t, "clients", `{"type": "gcplineage", "url": "URL", "project_id": "shop", "credentials_path": "`+key+`"}`)
}

func TestKafkaRecordsEqualLibrdkafkas(t *testing.T) {
	testenv.Long(t)
	broker := testenv.Kafka(t)
	jobs := strings.Fields("a b c d e f g h i j shop.load shop.naïve 名前 k l m n o p q")
	for _, partitioner := range []string{"consistent_random", "murmur2_random"} {
		config := fmt.Sprintf(`{"type": "kafka", "topic": %[1]q, "config": {"bootstrap.servers": %[2]q, "partitioner": %[1]q}}`, partitioner, broker.Plain)
		transporttest.Expect(t, open(t, "%s", config), emitWithPython(t, "clients", config, jobs...), transport.Delivered)
		copies := map[string]int{}
		for _, record := range broker.Records(t, partitioner, 2*len(jobs)) {
			copies[fmt.Sprintf("%d %s %v %s", record.Partition, record.Key, record.Headers, record.Value)]++
		}
		for record, count := range copies {
			if count != 2 {
				t.Errorf("%s: only one side wrote %.60s", partitioner, record)
			}
		}
	}
}
