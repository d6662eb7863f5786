package config

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

var iniLines = []string{
	"a = 1", "A: x = y", "a =", "a = [", "a = 5%% # b ; c", "a = %(b)s/%(B)s", "a = $V ${V} $NONE $", "a = 5%", "a = ~/x", "  a = 2",
	"b = two", "b = %(c)s", "c=%%", "  more", "\tmore ", "    deeper", "  # note", "; note", "#", "", "", "  ", "]", "  ]", "= 1",
	"[t]", "[DEFAULT]", "[s]", "  [t]", "[t] # note", "[]", "[u]]", "word",
}

func randomINI(random *rand.Rand) string {
	lines := []string{"[s]"}
	for range random.IntN(7) {
		lines = append(lines, iniLines[random.IntN(len(iniLines))])
		if len(lines) == 2 && random.IntN(3) > 0 {
			lines[1] = iniLines[random.IntN(10)]
		}
	}
	return strings.Join(lines, []string{"\n", "\r\n"}[random.IntN(2)])
}

func TestAgainstAirflow(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2027))
	var files []string
	for range 3000 {
		files = append(files, randomINI(random))
	}
	dir := t.TempDir()
	first := write(t, dir, "first.yml", "transport:\n  type: http\n  url: http://first\n  verify: no\n  quoted: 'no'\n  auth: {type: api_key}\n")
	second := write(t, dir, "second.yml", "base: &base {timeout: 2.5}\ntransport:\n  <<: *base\n  type: async_http\n  url: http://second\n  auth: {apiKey: k}\n")
	const ol, provider = "OPENLINEAGE__TRANSPORT", "AIRFLOW__OPENLINEAGE__"
	environments := []Env{
		{provider + "CONFIG_PATH": first, provider + "TRANSPORT": `{"type": "console", "lost": 1}`, "OPENLINEAGE_CONFIG": second, ol + "__TIMEOUT": "9", ol + "__COMPRESSION": "gzip"},
		{provider + "TRANSPORT": `{"type": "http", "url": "http://provider"}`, "OPENLINEAGE_CONFIG": second},
		{ol + "__TYPE": "kafka", ol + "__CONFIG": `{"acks": "all"}`, ol + "__CONFIG__LOST": "1", ol + "__FLUSH": "false", ol + "__Topic": "{no json"},
		{ol: `{"type": "console"}`, ol + "__URL": "lost"},
		{ol + "__TYPE": "composite", ol + "__TRANSPORTS__LOG__TYPE": "console", "OPENLINEAGE_URL": "http://h", "OPENLINEAGE_API_KEY": "k", "OPENLINEAGE_ENDPOINT": "e"},
		{ol + "__TYPE": "composite", ol + "__TRANSPORTS__DEFAULT_HTTP__TYPE": "console", "OPENLINEAGE_URL": "http://h"},
	}
	env := Env{"V": "v", "HOME": dir}
	var airflow struct {
		Values     []*string
		Transports []any
	}
	testenv.AskAirflow(t, "testdata/airflow_reads.py", Object{"env": env, "files": files, "environments": environments}, &airflow)

	t.Run("random files read as with configparser", func(t *testing.T) {
		sources := sourcesOf(t, "", env)
		for i, file := range files {
			sources.Path = write(t, dir, "airflow.cfg", file)
			var got *string
			if cfg, err := Load(t.Context(), sources); err == nil {
				got = new(cfg.String("s", "a"))
			}
			if diff := cmp.Diff(airflow.Values[i], got); diff != "" {
				t.Fatalf("%q\n-Airflow +ours:\n%s", file, diff)
			}
		}
	})

	t.Run("the transport is merged as by the provider and its client", func(t *testing.T) {
		for i, variables := range environments {
			client, err := mustLoad(t, sourcesOf(t, "", variables)).Client(nil)
			text, _ := json.Marshal(client["transport"])
			var got any
			_ = json.Unmarshal(text, &got)
			if diff := cmp.Diff(airflow.Transports[i], got); diff != "" || err != nil {
				t.Errorf("%v: %v\n-Airflow +ours:\n%s", variables, err, diff)
			}
		}
	})
}
