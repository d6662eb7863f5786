package config

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

var database = Name{"database", "url"}

var testOptions = []Option{
	{Name: database, Default: "sqlite:///{AIRFLOW_HOME}/airflow.db", Former: Name{"core", "url"}},
	{Name: Name{"core", "key"}, Default: "", Dispensable: true},
	{Name: Name{"s", "a"}, Default: "unset"},
	{Name: Name{"own", "secrets_command"}, Default: ""},
	{Name: Name{"own", "count"}, Default: 3},
	{Name: Name{"own", "wait"}, Default: time.Minute},
	{Name: Name{"own", "format"}, Default: "text", Choices: []string{"text", "json"}},
	{Name: Name{"openlineage", "disabled"}, Default: false, Legacy: "OPENLINEAGE_DISABLED"},
	{Name: Name{"openlineage", "namespace"}, Default: "", Legacy: "OPENLINEAGE_NAMESPACE"},
	{Name: Name{"openlineage", "transport"}, Default: ""},
	{Name: Name{"openlineage", "config_path"}, Default: ""},
	{Name: Name{"openlineage", "config_conn_id"}, Default: ""},
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func sourcesOf(t *testing.T, file string, env Env) Sources {
	t.Helper()
	home := t.TempDir()
	write(t, home, "airflow.cfg", file)
	all := Env{"AIRFLOW_HOME": home, "HOME": home}
	maps.Copy(all, env)
	return Sources{Options: testOptions, Env: all, OwnSections: []string{"openlineage", "own"}, SecretsCommand: Name{"own", "secrets_command"}}
}

func mustLoad(t *testing.T, sources Sources) *Config {
	t.Helper()
	cfg, err := Load(t.Context(), sources)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestPrecedence(t *testing.T) {
	const own = "[own]\nsecrets_command = echo fetched\n"
	const file = own + "[database]\nurl = file\nurl_cmd = echo file command\n"
	for _, c := range []struct {
		file         string
		env          Env
		flag         string
		want, origin string
	}{
		{file, Env{"AIRFLOW__DATABASE__URL": "env"}, "flag", "flag", "--db"},
		{file, Env{"AIRFLOW__DATABASE__URL": "env", "AIRFLOW__DATABASE__URL_CMD": "false"}, "", "env", "AIRFLOW__DATABASE__URL"},
		{file, Env{"AIRFLOW__DATABASE__URL_CMD": `echo "a  b" $HOME`}, "", "a  b $HOME", "AIRFLOW__DATABASE__URL_CMD"},
		{file, Env{"AIRFLOW__DATABASE__URL_CMD": `sh -c "echo conn | tr -d '\n'" #`}, "", "conn", "AIRFLOW__DATABASE__URL_CMD"},
		{file, Env{"AIRFLOW__DATABASE__URL_SECRET": "db url"}, "", "fetched config db url", "AIRFLOW__DATABASE__URL_SECRET"},
		{file, Env{"AIRFLOW__CORE__URL": "former"}, "", "former", "AIRFLOW__CORE__URL"},
		{file, nil, "", "file", "airflow.cfg:4"},
		{"[database]\nurl_cmd = echo file command", nil, "", "file command", "airflow.cfg:2"},
		{own + "[database]\nurl_secret = db", nil, "", "fetched config db", "airflow.cfg:4"},
		{"[core]\nurl = $A/${A}/$NONE", Env{"A": "$B", "B": "b"}, "", "b/b/$NONE", "airflow.cfg:2"},
		{"", Env{"AIRFLOW_HOME": "/nowhere"}, "", "sqlite:////nowhere/airflow.db", "the default"},
	} {
		sources := sourcesOf(t, c.file, c.env)
		if c.flag != "" {
			sources.Flags = map[Name]Flag{database: {"--db", c.flag}}
		}
		cfg := mustLoad(t, sources)
		if got, origin := cfg.String("database", "url"), cfg.Origin("database", "url"); got != c.want || filepath.Base(origin) != c.origin {
			t.Errorf("got %q from %s, want %q from %s", got, origin, c.want, c.origin)
		}
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "[openlineage]\nDisabled = True # for now\ntransport = {\n  \"a\": \"50%% #1; ü\",\n\n  # gone\n  \"b\": 1\n  }\n[own]\ncount: 4.0\nwait = 1.5\nformat = JSON\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, file := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", " \r\n"), utf16} {
		cfg := mustLoad(t, sourcesOf(t, file, nil))
		var transport struct {
			A string
			B int
		}
		err := cfg.JSON("openlineage", "transport", &transport)
		got := []any{err, transport.A, transport.B, cfg.Bool("openlineage", "disabled"), cfg.Int("own", "count"), cfg.Duration("own", "wait"), cfg.String("own", "format")}
		if diff := cmp.Diff([]any{nil, "50% #1; ü", 1, true, 4, 1500 * time.Millisecond, "json"}, got); diff != "" {
			t.Errorf("%q: %s", file, diff)
		}
	}
}

func TestLegacyVariablesCountWhereTheOptionIsEmptyOrFalse(t *testing.T) {
	env := Env{"OPENLINEAGE_DISABLED": " T", "OPENLINEAGE_NAMESPACE": "old"}
	cfg := mustLoad(t, sourcesOf(t, "[openlineage]\ndisabled = False\nnamespace =", env))
	if !cfg.Bool("openlineage", "disabled") || cfg.Origin("openlineage", "disabled") != "OPENLINEAGE_DISABLED" || cfg.String("openlineage", "namespace") != "old" {
		t.Errorf("got %v", cfg.values)
	}
	env["OPENLINEAGE_DISABLED"] = "yes"
	cfg = mustLoad(t, sourcesOf(t, "[openlineage]\nnamespace = new", env))
	if cfg.Bool("openlineage", "disabled") || cfg.String("openlineage", "namespace") != "new" {
		t.Errorf("got %v", cfg.values)
	}
}

func TestErrorsNameThePlaceAndNoSecret(t *testing.T) {
	for file, want := range map[string]string{
		"url = canary":                                          "line 1: expected a [section]",
		"[database]\nurl = [\n  canary\n]":                      "line 4: expected 'option = value'; indent",
		"[database]\nurl = canary\nURL = canary":                "line 3: the option is already set on line 2",
		"[a]\nb = caf\xe9 canary":                               "not UTF-8 on line 2",
		"[a]\n[a]":                                              "[a] appears twice",
		"[database]\nurl = x://u:canary%40@h":                   "airflow.cfg:2): write each % as %%",
		"[database]\nurl = %(url)s":                             "circle",
		"[database]\nurl_cmd = sh -c 'echo canary; exit 3'":     "run sh: exit status 3",
		"[database]\nurl_cmd = yes canary":                      "more than 16 MiB",
		"[database]\nurl_secret = db":                           "set [own] secrets_command",
		"[database]\nurl_secret=x\n[own]\nsecrets_command=true": `has no secret "x"`,
		"[openlineage]\ndisabled = yes":                         `"yes" is neither true nor false`,
		"[own]\ncount = 1.5":                                    "not a whole number",
		"[own]\nwait = -1":                                      "not a length of time",
		"[own]\nformat = xml":                                   "not one of text, json",
	} {
		_, err := Load(t.Context(), sourcesOf(t, file, nil))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestANamedFileMustExist(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "none.cfg")
	for _, sources := range []Sources{{Path: missing}, {Env: Env{"AIRFLOW_CONFIG": missing}}} {
		if _, err := Load(t.Context(), sources); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyTheSectionsAskedForRunCommands(t *testing.T) {
	sources := sourcesOf(t, "[database]\nurl_cmd = false\n[core]\nkey_cmd = false", nil)
	sources.Sections = []string{"core"}
	if cfg := mustLoad(t, sources); len(cfg.Warnings) != 1 || cfg.IsSet("core", "key") {
		t.Errorf("warnings: %q", cfg.Warnings)
	}
}

func TestACancelledCommandEnds(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := RunCommand(ctx, "sleep 600"); err == nil || !strings.Contains(err.Error(), "deadline") {
		t.Errorf("got %v", err)
	}
}

func TestMisspellingsNameTheNearestOption(t *testing.T) {
	cfg := mustLoad(t, sourcesOf(t,
		"[openlineage]\nnamspace = a\ntransport_cmd = true\ncount = 1\n[OpenLineage]\n[scheduler]\nanything = 1",
		Env{"AIRFLOW__OPENLINEAGE__DISABLE": "1", "AIRFLOW__OPENLINEAGE_NAMESPACE": "a", "AIRFLOW__SCHEDULER__X": "1", "AIRFLOW__OWN__COUNT_CMD": "true"},
	))
	want := []string{
		"airflow.cfg: the section [OpenLineage] is ignored; did you mean [openlineage]?",
		"airflow.cfg:2: [openlineage] namspace is not an option; did you mean [openlineage] namespace?",
		"airflow.cfg:4: [openlineage] count is not an option; did you mean [own] count?",
		"AIRFLOW__OPENLINEAGE_NAMESPACE is not an option; did you mean AIRFLOW__OPENLINEAGE__NAMESPACE?",
		"AIRFLOW__OPENLINEAGE__DISABLE is not an option; did you mean AIRFLOW__OPENLINEAGE__DISABLED?",
	}
	if diff := cmp.Diff(want, strings.Split(strings.ReplaceAll(strings.Join(cfg.Warnings, "\n"), cfg.Home+"/", ""), "\n")); diff != "" {
		t.Error(diff)
	}
}
