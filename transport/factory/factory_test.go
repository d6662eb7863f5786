package factory_test

import (
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/factory"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

func TestMistakesAreRefusedByName(t *testing.T) {
	const http, kafka = `{"type": "http", "url": "http://127.0.0.1", `, `{"type": "kafka", "topic": "t", "config": {"bootstrap.servers": "127.0.0.1", `
	for config, want := range map[string]string{
		`{"url": "http://u:s3cret@127.0.0.1"}`:                                   "transport.type: missing",
		`{"type": "msk-iam", "region": "x"}`:                                     `"msk-iam" is not supported`,
		`{"type": "my.module.Transport"}`:                                        `"my.module.Transport" is not supported`,
		`{"type": "http"}`:                                                       "transport.url: missing",
		`{"type": "http", "url": "u:s3cret@127.0.0.1:5000"}`:                     "starts with http://",
		`{"type": "http", "url": "http://u:s3cret@127.0.0.1:port"}`:              "starts with http://",
		http + `"timout": 3}`:                                                    `the key "timout" is not supported`,
		http + `"timeout": "NaN"}`:                                               "transport.timeout: expected a number of seconds",
		http + `"compression": "zstd"}`:                                          `"zstd" is not supported`,
		http + `"verify": "/nowhere/ca.pem"}`:                                    "/nowhere/ca.pem",
		http + `"sslContext": {"clientKeyPath": "key.pem"}}`:                     "no certificate",
		http + `"custom_headers": {"X-Key": "s3cret\nb"}}`:                       `"X-Key" is not a valid header`,
		http + `"auth": "s3cret"}`:                                               "transport.auth: expected an object",
		http + `"auth": {"apiKey": "s3cret"}}`:                                   "transport.auth.type: missing",
		http + `"auth": {"type": "api_key"}}`:                                    "transport.auth.api_key: missing",
		http + `"auth": {"type": "my.Provider", "key": "s3cret"}}`:               `"my.Provider" is not supported`,
		http + `"auth": {"type": "jwt", "apiKey": "s3cret"}}`:                    "token_endpoint: missing",
		`{"type": "datadog"}`:                                                    "DD_API_KEY",
		`{"type": "datadog", "apiKey": "s3cret", "site": "datadog.test"}`:        `"datadog.test" is neither`,
		`{"type": "gcplineage"}`:                                                 "project_id: missing",
		`{"type": "file", "log_file_path": "s3://k:s3cret@bucket/events"}`:       "s3:// location is not supported",
		`{"type": "file", "log_file_path": "x", "filesystem": "a.B"}`:            `"filesystem" is not supported`,
		`{"type": "file", "log_file_path": "x", "append": "maybe"}`:              "expected true or false",
		`{"type": "command"}`:                                                    "command: missing",
		`{"type": "kafka", "topic": "t"}`:                                        "config.bootstrap.servers: missing",
		kafka + `"transactional.id": "x"}}`:                                      `"transactional.id" is not supported`,
		kafka + `"sasl.username": "u", "sasl.password": "s3cret"}}`:              "must be sasl_ssl or sasl_plaintext",
		kafka + `"security.protocol": "SASL_SSL", "sasl.mechanisms": "GSSAPI"}}`: `"GSSAPI" is not supported`,
		`{"type": "composite", "transports": []}`:                                "names no transport",
		`{"type": "composite", "transports": {"a": {"type": "noop", "x": 1}}}`:   `transport.transports.a: the key "x"`,
		`{"type": "composite", "transports": [{"type": "noop", "name": "a"}, {"type": "noop", "name": "a"}]}`:           `two transports have the name "a"`,
		`{"type": "composite", "continue_on_success": 0, "transports": {"a": {"type": "noop"}, "b": {"type": "noop"}}}`: "the order matters",
	} {
		_, err := destinations(t, factory.Options{}, config)
		wantError(t, err, want)
	}
}

func TestQueuesAreNamedWithoutAddresses(t *testing.T) {
	for config, want := range map[string]string{
		`{"type": "HTTP", "url": "http://u:s3cret@127.0.0.1"}`:                                                                         "http",
		`{"type": "async_http", "url": "http://127.0.0.1:1"}`:                                                                          "http",
		`{"type": "console", "name": "screen"}`:                                                                                        "screen",
		`{"type": "composite", "transports": {"b": {"type": "noop"}, "a": {"type": "console"}, "off": {}, "gone": null}}`:              "a b",
		`{"type": "composite", "transports": [{"type": "noop"}, {"type": "noop"}, {"type": "console", "name": "noop-2"}]}`:             "noop noop-3 noop-2",
		`{"type": "composite", "transports": [{"type": "console"}, {"type": "composite", "transports": {"inner": {"type": "noop"}}}]}`: "console inner",
	} {
		all, err := destinations(t, factory.Options{}, config)
		must(t, err)
		var names []string
		for _, destination := range all {
			names = append(names, destination.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: %s, want %s", config, got, want)
		}
	}
}

func TestFailoverUsesTheFirstThatTakesTheEvent(t *testing.T) {
	main, spare := transporttest.NewBackend(t, nil), transporttest.NewBackend(t, nil)
	sender := open(t, `{"type": "composite", "continue_on_success": false, "sort_transports": true, "transports": {
		"a": {"type": "http", "url": %q}, "b": {"type": "http", "url": %q, "priority": "5"}}}`, spare.URL, main.URL)
	for _, step := range []struct {
		main, spare, reachSpare int
		want                    transport.Outcome
	}{
		{200, 200, 0, transport.Delivered}, {503, 200, 1, transport.Delivered},
		{400, 503, 1, transport.Retry}, {401, 400, 1, transport.Hold}, {400, 422, 1, transport.Reject},
	} {
		main.Answer(transporttest.Reply(step.main, ""))
		spare.Answer(transporttest.Reply(step.spare, ""))
		sendOne(t, sender, step.want)
		if got := len(spare.Take()); got != step.reachSpare {
			t.Errorf("%+v: the spare got %d", step, got)
		}
	}
}
