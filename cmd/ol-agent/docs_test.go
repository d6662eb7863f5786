package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

var (
	shownFile  = regexp.MustCompile(`(?ms)^\$ cat ([\w.]+)\n(.*?)^\$ `)
	shellBlock = regexp.MustCompile("(?ms)^ *```(?:sh|bash|shell|console)\n(.*?)^ *```")
	// A line that runs the agent, perhaps with settings before it.
	agentLine     = regexp.MustCompile(`^(?:\w+=(?:'[^']*'|\S*) +)*(?:\./)?ol-agent +([^|<>#]*)`)
	inlineCommand = regexp.MustCompile("`(ol-agent [a-z][^`]*)`")
	anyURL        = regexp.MustCompile(`\w+://[^\s'"]+`)
)

func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(testenv.Root(t, "docs", "*.md"))
	readme, _ := filepath.Glob(testenv.Root(t, "README.md"))
	pages := map[string]string{}
	for _, path := range append(paths, readme...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[filepath.Base(path)] = string(text)
	}
	return pages
}

// shellLines returns a page's commands of the agent, and the exports among them.
func shellLines(page string) (lines []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		hasPrompts := strings.Contains(block[1], "$ ")
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			line = strings.Replace(line, "go run ./cmd/ol-agent", "ol-agent", 1)
			if prompted == hasPrompts && (agentLine.MatchString(line) || strings.HasPrefix(line, "export ")) {
				lines = append(lines, strings.Replace(line, "./ol-agent ", "ol-agent ", 1))
			}
		}
	}
	return lines
}

func TestEveryCommandHasAnExampleAndEveryMentionOfOneParses(t *testing.T) {
	var mentions []string
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Example == "" && !cmd.Hidden {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		mentions = append(mentions, strings.Split(cmd.Example, "\n")...)
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand())
	for _, page := range manual(t) {
		mentions = append(mentions, shellLines(page)...)
		for _, match := range inlineCommand.FindAllStringSubmatch(page, -1) {
			mentions = append(mentions, match[1])
		}
	}
	for _, mention := range mentions {
		match := agentLine.FindStringSubmatch(strings.TrimSpace(mention))
		if match == nil {
			continue
		}
		args, _ := shellquote.Split(match[1])
		cmd, args, err := newRootCommand().Find(args)
		if err != nil {
			t.Errorf("%s: %v", mention, err)
			continue
		}
		cmd.InitDefaultHelpFlag()
		for _, arg := range args {
			if name, isFlag := strings.CutPrefix(strings.Split(arg, "=")[0], "--"); isFlag && cmd.Flags().Lookup(name) == nil {
				t.Errorf("%s: there is no flag %s", mention, arg)
			}
		}
	}
}

// Each page's commands run in order, as typed into a shell, beside a recorded
// Airflow and a stand-in for a backend. A line that names any other server only has to parse.
func TestTheCommandsOfTheManualRun(t *testing.T) {
	for name, page := range manual(t) {
		lines := shellLines(page)
		if !slices.ContainsFunc(lines, agentLine.MatchString) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := load.NewReceiver(t)
			agent := install(t, backend.Transport())
			if err := os.CopyFS(filepath.Join(agent.Home, "examples"), os.DirFS(testenv.Root(t, "examples"))); err != nil {
				t.Fatal(err)
			}
			for _, shown := range shownFile.FindAllStringSubmatch(page, -1) {
				if err := os.WriteFile(filepath.Join(agent.Home, shown[1]), []byte(shown[2]), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			local := strings.NewReplacer("/opt/airflow", agent.Home, "/data/", agent.Home+"/", "0.0.0.0", "127.0.0.1", "http://localhost:5000", backend.URL,
				"postgresql://ol_agent:PASSWORD@db/airflow", agent.DatabaseURL, "postgresql://ol_agent@db/airflow", agent.DatabaseURL)
			exports := ""
			for _, line := range lines {
				line = local.Replace(line)
				if slices.ContainsFunc(anyURL.FindAllString(line, -1), func(url string) bool {
					return url != backend.URL && url != agent.DatabaseURL && !strings.Contains(line, "--dataset")
				}) {
					t.Log("not run:", line)
				} else if strings.HasPrefix(line, "export ") {
					exports += line + "\n"
				} else {
					runAsTyped(agent, exports, line)
				}
			}
		})
	}
}

func runAsTyped(agent installation, exports, line string) {
	t, args := agent.t, strings.Fields(agentLine.FindStringSubmatch(line)[1])
	if args[0] == "run" || args[0] == "demo" && !slices.Contains(args, "--once") {
		page := serving(t, agent.command("bash", "-c", exports+"exec env "+line))
		if args[0] == "run" {
			load.AwaitLog(t, page.Process, "watching Airflow")
			page.shows("lineage", 200, "shop.raw.orders")
		}
		if status := page.Stop(syscall.SIGTERM); status != 0 {
			t.Errorf("%s: status %d\n%s", line, status, page.Log())
		}
		if i := slices.Index(args, "--shadow"); i > 0 {
			// A recorded Airflow runs nothing more, so its history fills the file.
			agent.env = append(slices.Clip(agent.env), `AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": "`+args[i+1]+`"}`)
			agent.says("backfill --dag daily_orders", 0)
		}
		return
	}
	cmd := agent.command("bash", "-c", exports+line)
	out, err := cmd.CombinedOutput()
	// For compare, status 1 is an answer.
	if differs := args[0] == "compare" && cmd.ProcessState.ExitCode() == 1 && strings.Contains(string(out), "Runs in both"); err != nil && !differs {
		t.Errorf("%s: %v\n%.2000s", line, err, out)
	}
}
