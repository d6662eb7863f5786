package main

//go:generate go test -run ^TestTheSettingsPageListsEveryOption$ -rewrite-settings-page

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/lineage"
)

var rewriteSettingsPage = flag.Bool("rewrite-settings-page", false, "write the tables of docs/settings.md")

var zeroUnits = regexp.MustCompile(`([hm])(0[ms])+$`)

func optionTables(t *testing.T) string {
	first := []string{"openlineage", "ol_agent"}
	options := slices.SortedFunc(slices.Values(declaredOptions), func(a, b config.Option) int {
		return cmp.Or(
			cmp.Compare(slices.Index(first, b.Section), slices.Index(first, a.Section)),
			cmp.Compare(a.Section, b.Section), cmp.Compare(a.Key, b.Key),
		)
	})
	var page strings.Builder
	heading := ""
	for i, option := range options {
		if i > 0 && options[i-1].Name == option.Name {
			t.Errorf("%s is declared twice", option.Name)
		}
		title, name := "Other sections", option.String()
		if slices.Contains(first, option.Section) {
			title, name = "`["+option.Section+"]`", option.Key
		}
		if title != heading {
			heading = title
			fmt.Fprintf(&page, "\n### %s\n\n| Option | Default | Meaning |\n|---|---|---|\n", title)
		}
		shown := fmt.Sprint(option.Default)
		if _, ok := option.Default.(time.Duration); ok {
			shown = zeroUnits.ReplaceAllString(shown, "$1")
		}
		if shown != "" {
			shown = "`" + shown + "`"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", name, shown, strings.ReplaceAll(optionHelp(option), "|", `\|`))
	}
	return page.String()
}

func optionHelp(option config.Option) string {
	help := option.Help
	if option.Choices != nil {
		help += " One of `" + strings.Join(option.Choices, "`, `") + "`."
	}
	for _, f := range settingsFlags {
		if f.option == option.Name {
			help += " Flag: `--" + f.flag + "`."
		}
	}
	if option.Former != (config.Name{}) {
		help += " Formerly `" + option.Former.String() + "`."
	}
	if option.Legacy != "" {
		help += " Also `" + option.Legacy + "`."
	}
	return help
}

func TestTheSettingsPageListsEveryOption(t *testing.T) {
	const path, marker = "../../docs/settings.md", "<!-- The rest is written by: go generate ./cmd/ol-agent -->\n"
	page, err := os.ReadFile(path)
	prose, listed, found := strings.Cut(string(page), marker)
	if !found {
		t.Fatalf("%s has no %s: %v", path, marker, err)
	}
	want := optionTables(t)
	if *rewriteSettingsPage {
		if err := os.WriteFile(path, []byte(prose+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if listed != want {
		t.Error("docs/settings.md is out of date: run go generate ./cmd/ol-agent")
	}
}

// settingsCommand returns a command whose settings are in a file, and a way to write that.
func settingsCommand(t *testing.T) (*cobra.Command, func(text string)) {
	t.Helper()
	home := t.TempDir()
	for name := range config.ProcessEnv() {
		if strings.HasPrefix(name, "AIRFLOW") || strings.HasPrefix(name, "OPENLINEAGE") {
			t.Setenv(name, "") // Restores it afterwards.
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("AIRFLOW_HOME", home)
	t.Setenv("HOME", home)
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	addSettingsFlags(cmd)
	return cmd, func(text string) {
		if err := os.WriteFile(filepath.Join(home, "airflow.cfg"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func mustLoadSettings(t *testing.T, cmd *cobra.Command) *config.Config {
	t.Helper()
	cfg, err := loadSettings(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestSwitches(t *testing.T) {
	cmd, write := settingsCommand(t)
	const disabled = "[openlineage]\ndisabled = True\n"
	for file, want := range map[string]switchPositions{
		"":       {true, false, ""},
		disabled: {false, false, `disabled \(from .*airflow.cfg:2\).*backfill.*set \[ol_agent\] openlineage = true`},
		disabled + "[ol_agent]\nopenlineage = true":              {true, false, "keeps the agent on"},
		disabled + "[ol_agent]\nopenlineage =":                   {false, false, "is disabled"},
		"[ol_agent]\nopenlineage = false\ndatahub = true":        {false, true, `\[ol_agent\] openlineage .* is false`},
		"[datahub]\nenabled = true":                              {true, true, ""},
		"[datahub]\nenabled = true\n[ol_agent]\ndatahub = false": {true, false, ""},
	} {
		write(file)
		got := switches(mustLoadSettings(t, cmd))
		if got.OpenLineage != want.OpenLineage || got.DataHub != want.DataHub || !regexp.MustCompile(cmp.Or(want.Why, "^$")).MatchString(got.Why) {
			t.Errorf("%q: got %+v", file, got)
		}
	}
}

func TestTheSecretsCommandServesConnectionsAndSettings(t *testing.T) {
	cmd, write := settingsCommand(t)
	write(`[database]
sql_alchemy_conn_secret = db
[openlineage]
transport = {"type": "http", "url": "http://h", "auth": {"type": "airflow_connection_api_key", "conn_id": "marquez"},
  "custom_headers": {"X-Token": "canary-header1"}}
[ol_agent]
secrets_command = sh -c 'case "$0 $1" in
  "config db") echo postgresql://u:canary-db1@h/airflow;;
  "connection marquez") echo http://:canary-key1@h;;
  esac'
`)
	cfg := mustLoadSettings(t, cmd)
	masker := newMasker(cfg)
	conns, err := newConnections(cfg, nil, masker, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	client, err := clientConfig(t.Context(), cfg, conns)
	if err != nil || !strings.Contains(fmt.Sprint(client), "auth:map[apiKey:canary-key1 type:api_key]") {
		t.Errorf("got %v, %v", client, err)
	}
	if got := masker.Text("canary-db1 canary-key1 canary-header1"); got != "*** *** ***" {
		t.Errorf("got %s", got)
	}
}

func TestReloadingTakesOnlyAWhollyValidPolicy(t *testing.T) {
	cmd, write := settingsCommand(t)
	write("")
	started := mustLoadSettings(t, cmd)
	const valid = `{"scope": {}, "controls": {"emit": false}}`
	for rules, ok := range map[string]bool{"[" + valid + "]": true, "[" + valid + `, {"scope": {}}]`: false, valid: false} {
		write("[database]\nsql_alchemy_conn_cmd = false\n[openlineage]\nemission_policy = " + rules)
		reloaded, err := reloadPolicy(cmd, started, zerolog.Nop())
		if (err == nil) != ok || ok && reloaded.DAGRun(&lineage.DAG{ID: "d"}).Emit {
			t.Errorf("%s: %v", rules, err)
		}
	}
	if err := os.Remove(started.Path); err != nil {
		t.Fatal(err)
	}
	if _, err := reloadPolicy(cmd, started, zerolog.Nop()); err == nil {
		t.Error("a file that is gone was taken for an empty policy")
	}
}
