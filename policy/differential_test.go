package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ol-agent/ol-agent/airflow/serialized"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
)

type randomCase struct {
	Settings map[string]string `json:"settings"`
	DAG      *lineage.DAG      `json:"dag"`
	Task     *lineage.Task     `json:"task"`
	Datasets []lineage.Dataset `json:"datasets"`
	options  Options
}

type resolved struct {
	Flags  []bool
	DAGRun bool
	Valid  int
	Kept   []bool
}

func flagsOf(c lineage.Controls) []bool {
	return []bool{c.Emit, c.ExtractOperatorMetadata, c.IncludeSourceCode, c.HookLineage, c.IncludeFullTaskInfo}
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

func encode(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

func (g generator) controls() object {
	controls := object{}
	for range 1 + g.IntN(3) {
		key := pick(g, slices.Concat(flagNames[:], []string{"emit", "emit", "exclude_datasets", "exclude_datasets"})...)
		controls[key] = g.chance(50)
		if key == "exclude_datasets" {
			controls[key] = pick(g, []string{}, []string{"s3://.*"}, []string{".*/tmp/.*", "file/x"}, []string{"s3://b"}, []string{`(?!s3).*`})
		}
		if g.chance(2) {
			controls[key] = pick[any](g, nil, "false", 0, []any{1}, []string{"("})
		}
	}
	return controls
}

func (g generator) rule() any {
	regex := g.chance(35)
	scope := object{}
	keys := pick(g, nil, []string{"dag_id"}, []string{"dag_id", "task_id"}, []string{"operator"})
	if g.chance(4) {
		keys = pick(g, []string{"task_id"}, []string{"operator", "dag_id"}, []string{"dgg_id"})
	}
	rule := object{"scope": scope, "controls": g.controls()}
	if g.chance(25) {
		keys = append(keys, "hook")
		rule["controls"] = pick(g, g.controls(), object{"hook_lineage": g.chance(50)}, object{"exclude_datasets": pick(g, []string{}, []string{".*x"})})
	}
	for _, key := range keys {
		prefix := map[string]string{"operator": "m.", "hook": "h."}[key]
		if scope[key] = prefix + pick(g, "a", "a", "ab", "b"); regex {
			scope[key] = prefix + pick(g, "a", "a.*", "a|ab", ".+", "[^a]", "a$", "(?P<n>a)b?", "a{,2}", "*")
		}
	}
	if regex {
		rule["match_mode"] = "regex"
	}
	if g.chance(20) {
		rule["locked"] = g.chance(80)
	}
	if g.chance(5) {
		rule[pick(g, "scope", "controls", "match_mode", "locked", "note")] = pick[any](g, nil, "exact", object{}, 1)
	}
	if g.chance(1) {
		return pick[any](g, nil, "rule", []any{})
	}
	return rule
}

func (g generator) authored() (authored lineage.Authored) {
	if g.chance(40) {
		authored.Policy = encode(g.controls())
	}
	if g.chance(50) {
		authored.Enabled = new(g.chance(60))
	}
	return authored
}

func (g generator) randomCase() randomCase {
	rules := []any{}
	for range g.IntN(12) {
		rules = append(rules, g.rule())
	}
	name := func() string { return pick(g, "a", "a", "ab", "b") }
	c := randomCase{
		options: Options{
			Rules: string(encode(rules)), DisabledOperators: pick(g, nil, nil, []string{"m.a"}, []string{"m.b", "m.ab"}),
			DisableSourceCode: g.chance(20), IncludeFullTaskInfo: g.chance(20), SelectiveEnable: g.chance(25),
		},
		DAG:  &lineage.DAG{ID: name(), Hash: "1", Authored: g.authored()},
		Task: &lineage.Task{ID: name(), Module: "m", Class: name(), Authored: g.authored()},
	}
	c.DAG.Tasks = map[string]*lineage.Task{c.Task.ID: c.Task}
	c.Settings = map[string]string{
		"EMISSION_POLICY":        c.options.Rules,
		"DISABLED_FOR_OPERATORS": strings.Join(c.options.DisabledOperators, ";"),
		"DISABLE_SOURCE_CODE":    strconv.FormatBool(c.options.DisableSourceCode),
		"INCLUDE_FULL_TASK_INFO": strconv.FormatBool(c.options.IncludeFullTaskInfo),
		"SELECTIVE_ENABLE":       strconv.FormatBool(c.options.SelectiveEnable),
	}
	for _, hook := range []string{"", "h.a", "h.b"} {
		c.Datasets = append(c.Datasets, dataset("s3://b", "tmp/x", hook), dataset("s3://b", "y", hook), dataset("file", "/x", hook))
	}
	return c
}

var patternPieces = append(strings.Fields(`a a a b b _ 1 é A . . * * + ? ? | ( ( ) ) ) [ ] [^ - ^ $ { } , {2} {,2} {1,} {2,1} {,} (?: (?= (?! (?<= (?<!
	(?> (?P<n> (?P=n) (?<n> (?(1) (?# (?i) (?s) (?x) (?a) (?i: (?-i: \1 \2 \d \w \W \s \S \b \A \Z \. \_ \- \\ \p \e \x61 \141 \0 \u00e9 \n
	[a-z] [^a] [\w.] [\W_] [a-] []a] [[:alpha:]] (a) (a|b) (a|ab) #`), " ")

var patternTexts = []string{"", "a", "b", "A", "aa", "ab", "ba", "aab", "abab", "a_1", "1", "é", "aé", "a.b", ".", "-", "a-", "]", "a]", "a b", " ", "a\n", "\n", "a{", "{", `\`, "#"}

func (g generator) pattern() string {
	var pattern strings.Builder
	for range 1 + g.IntN(6) {
		pattern.WriteString(pick(g, patternPieces...))
	}
	return pattern.String()
}

func TestAgainstTheProvider(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(4, 2027))}
	var cases []randomCase
	for range 3000 {
		cases = append(cases, g.randomCase())
	}
	patterns := []string{`(?P<n>a)(b)\2?(?P=n)`, `(a)?(?(1)b|A)`, `a*+a`, `(?x) a b # c`, `(?a)\w+`, `(?<=a|bb)`, `.(?<=a)b`, `[a-z-[b]]`}
	for range 30_000 {
		patterns = append(patterns, g.pattern())
	}
	var provider struct {
		Cases    []resolved
		Matches  [][]bool
		Authored []struct {
			Selective, DAGRun bool
			Serialized        json.RawMessage
			Tasks             map[string][]bool
		}
	}
	testenv.AskAirflow(t, "testdata/resolve.py", object{"cases": cases, "patterns": patterns, "texts": patternTexts}, &provider)

	t.Run("random rule sets give the same controls", func(t *testing.T) {
		outcomes := map[string]bool{}
		for i, c := range cases {
			p := mustNew(t, c.options)
			got := resolved{DAGRun: p.DAGRun(c.DAG).Emit, Valid: p.Rules, Flags: flagsOf(p.Task(c.DAG, c.Task))}
			report := lineage.Report{DAG: c.DAG, Task: c.Task, Lineage: lineage.Lineage{Inputs: c.Datasets}}
			p.Filter(&report)
			for _, d := range c.Datasets {
				got.Kept = append(got.Kept, slices.ContainsFunc(report.Lineage.Inputs, func(kept lineage.Dataset) bool {
					return kept.DatasetID == d.DatasetID && kept.Hook == d.Hook
				}))
			}
			if diff := cmp.Diff(provider.Cases[i], got); diff != "" {
				t.Fatalf("%s\n-provider +ours:\n%s", encode(c), diff)
			}
			outcomes[fmt.Sprint(got.Flags, got.DAGRun)] = true
		}
		if len(outcomes) != 64 {
			t.Errorf("the cases reach only %d of the 64 combinations of flags", len(outcomes))
		}
	})

	t.Run("what authors write has the same effect from the serialized DAG", func(t *testing.T) {
		if len(provider.Authored) == 0 {
			t.Fatal("no DAGs")
		}
		for i, want := range provider.Authored {
			dag, err := serialized.Parse(want.Serialized)
			if err != nil {
				t.Fatal(err)
			}
			p := mustNew(t, Options{SelectiveEnable: want.Selective})
			got := map[string][]bool{}
			for id, task := range dag.Tasks {
				got[id] = append(flagsOf(p.Task(dag, task)), len(p.Exclusion(dag, task, "").Patterns()) > 0)
			}
			if diff := cmp.Diff(want.Tasks, got) + cmp.Diff(want.DAGRun, p.DAGRun(dag).Emit); diff != "" {
				t.Errorf("DAG %d\n-provider +ours:\n%s", i, diff)
			}
		}
	})

	t.Run("random patterns are refused and matched as by re", func(t *testing.T) {
		for i, source := range patterns {
			want := provider.Matches[i]
			p, err := compilePattern(source)
			if (err == nil) != (want != nil) {
				t.Errorf("%s: Python accepts it: %v; our error: %v", source, want != nil, err)
				continue
			}
			for j, matches := range want {
				if got, err := p.match(patternTexts[j]); got != matches || err != nil {
					t.Errorf("%s on %q: got %v, %v", source, patternTexts[j], got, err)
					break
				}
			}
		}
	})
}
