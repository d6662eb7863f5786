// Package policy resolves the provider's emission policy: from rules and a task
// to controls, each with its reason. It reads nothing but its arguments.
package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/lineage"
)

// Options are the [openlineage] settings that make up the policy.
type Options struct {
	// Rules is emission_policy: a JSON array, or empty.
	Rules string

	// The older options, which become rules ahead of those.
	DisabledOperators   []string
	DisableSourceCode   bool
	IncludeFullTaskInfo bool
	SelectiveEnable     bool

	// Log is the audit log, which has each decision about a task once.
	Log zerolog.Logger
}

// Policy is a set of rules. It is safe for concurrent use.
type Policy struct {
	// Skipped says why each invalid rule is ignored, and Conflicts which rules
	// of one scope contradict each other.
	Skipped, Conflicts []string
	// Rules counts the valid rules of emission_policy.
	Rules int
	// Translated holds the rules that the older options stand for.
	Translated []string

	selective bool
	log       zerolog.Logger
	index     index
	// The caches also keep the audit log from repeating itself.
	resolutions cache[subject, *resolution]
	logged      cache[string, struct{}]
}

// New skips an invalid rule, as the provider does. It fails if there is no
// list of rules at all, since going on would let everything through.
func New(options Options) (*Policy, error) {
	var listed []json.RawMessage
	if text := strings.TrimSpace(options.Rules); text != "" {
		var syntax *json.SyntaxError
		if err := json.Unmarshal([]byte(text), &listed); errors.As(err, &syntax) {
			return nil, fmt.Errorf("must be a JSON array of rules, and is not valid JSON at character %d: %w", syntax.Offset, err)
		} else if listed == nil {
			return nil, errors.New("must be a JSON array of rules, in [ ]")
		}
	}
	p := &Policy{selective: options.SelectiveEnable, log: options.Log}
	for _, older := range translateOlderOptions(options) {
		_ = p.add(older.option, json.RawMessage(older.rule)) // These are valid.
		p.Translated = append(p.Translated, older.option+" stands for "+older.rule)
	}
	for i, text := range listed {
		if err := p.add(fmt.Sprintf("rule %d", i+1), text); err != nil {
			p.Skipped = append(p.Skipped, fmt.Sprintf("rule %d is skipped: %v: %s", i+1, err, brief(text)))
		}
	}
	p.Rules = len(listed) - len(p.Skipped)
	p.Conflicts = conflicts(p.index.all)
	return p, nil
}

type olderOption struct{ option, rule string }

func translateOlderOptions(options Options) []olderOption {
	var rules []olderOption
	for _, operator := range options.DisabledOperators {
		quoted, _ := json.Marshal(operator) // A string always encodes.
		rules = append(rules, olderOption{"disabled_for_operators", `{"scope":{"operator":` + string(quoted) + `},"controls":{"emit":false}}`})
	}
	if options.DisableSourceCode {
		rules = append(rules, olderOption{"disable_source_code", `{"scope":{},"controls":{"include_source_code":false}}`})
	}
	if options.IncludeFullTaskInfo {
		rules = append(rules, olderOption{"include_full_task_info", `{"scope":{},"controls":{"include_full_task_info":true}}`})
	}
	if options.SelectiveEnable {
		rules = append(rules, olderOption{"selective_enable", `{"scope":{},"controls":{"emit":false}}`})
	}
	return rules
}

func (p *Policy) add(name string, text json.RawMessage) error {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	r, err := parseRule(value)
	if err == nil {
		r.label = name + " " + brief(text)
		p.index.add(r)
	}
	return err
}

// brief shows a rule on one line of bounded length.
func brief(text json.RawMessage) string {
	const longest = 300
	var line bytes.Buffer
	_ = json.Compact(&line, text) // It has been parsed.
	if line.Len() > longest {
		return strings.ToValidUTF8(line.String()[:longest], "") + "…"
	}
	return line.String()
}

// conflicts compares each rule with the latest one of the same scope. Patterns
// that merely overlap show only when a task is resolved.
func conflicts(rules []*rule) []string {
	type setting struct {
		scope   [4]string
		control string
	}
	type earlier struct{ value, label string }
	var found []string
	latest := map[setting]earlier{}
	for _, r := range rules {
		var scope [4]string
		for i, m := range []*matcher{r.dag, r.task, r.operator, r.hook} {
			if m != nil {
				scope[i] = fmt.Sprint(m.pattern != nil, m.text)
			}
		}
		for _, control := range allControls {
			if value := control.valueIn(&r.controls); value != "" {
				key := setting{scope, control.name}
				if before, ok := latest[key]; ok && before.value != value {
					found = append(found, contradiction(control.name, before.label, r.label))
				}
				latest[key] = earlier{value, r.label}
			}
		}
	}
	return found
}

func contradiction(control, earlier, later string) string {
	return fmt.Sprintf("contradictory values for %s in one tier, so the last rule wins: %s overrides %s", control, later, earlier)
}

// Task returns the controls of a task's events.
func (p *Policy) Task(dag *lineage.DAG, task *lineage.Task) lineage.Controls {
	return p.resolve(taskSubject(dag, task)).controls
}

// DAGRun returns the controls of a DAG run's own events.
func (p *Policy) DAGRun(dag *lineage.DAG) lineage.Controls {
	s := subject{dag: dag.ID, authored: string(dag.Authored.Policy), enabled: isEnabled(dag.Authored)}
	if p.selective {
		// A task's events name their DAG run, so enabling one enables that too.
		for _, task := range dag.Tasks {
			s.enabled = s.enabled || isEnabled(task.Authored)
		}
	}
	return p.resolve(s).controls
}

func isEnabled(authored lineage.Authored) bool { return authored.Enabled != nil && *authored.Enabled }

// subject is all that a resolution depends on.
type subject struct {
	dag, task, module, class string
	authored                 string
	isTask, enabled          bool
	// moduleUnknown marks a task whose DAG could not be read.
	moduleUnknown bool
}

func taskSubject(dag *lineage.DAG, task *lineage.Task) subject {
	return subject{
		dag: dag.ID, task: task.ID, module: task.Module, class: task.Class, isTask: true,
		authored: string(task.Authored.Policy), enabled: isEnabled(task.Authored),
		moduleUnknown: task.Module == "" && dag.Hash == "",
	}
}

func (s subject) String() string {
	if s.isTask {
		return "task " + s.task + " of DAG " + s.dag
	}
	return "the runs of DAG " + s.dag
}

func (p *Policy) resolve(s subject) *resolution {
	return p.resolutions.get(s, func() *resolution {
		r := &resolution{policy: p, subject: s}
		r.rules = r.matchingRules()
		// Strongest last, where a hook's rule comes after the others of its tier.
		slices.SortFunc(r.rules, func(a, b *rule) int {
			return cmp.Or(cmp.Compare(b.rank(), a.rank()), cmp.Compare(a.order, b.order))
		})
		r.decide()
		return r
	})
}

// rank is the rule's place among the eight tiers of exclude_datasets.
func (r *rule) rank() int {
	if r.hook != nil {
		return 2 * int(r.tier)
	}
	return 2*int(r.tier) + 1
}

// audit logs a message about a subject, once.
func (p *Policy) audit(level zerolog.Level, s subject, message string) {
	if level < p.log.GetLevel() {
		return
	}
	line := "emission policy for " + s.String() + ": " + message
	p.logged.get(line, func() struct{} {
		p.log.WithLevel(level).Msg(line)
		return struct{}{}
	})
}
