package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// flag is a control that is true or false.
type flag int

const (
	emitTaskEvents flag = iota
	extractOperatorMetadata
	includeSourceCode
	hookLineage
	includeFullTaskInfo
	emitDAGEvents
	flagCount
)

var flagNames = [flagCount]string{
	"emit_task_events", "extract_operator_metadata", "include_source_code", "hook_lineage", "include_full_task_info",
	"emit_dag_events",
}

func (f flag) defaultValue() bool { return f != includeFullTaskInfo }

const (
	emitShorthand   = "emit"
	excludeDatasets = "exclude_datasets"
)

// tier is how specific a scope is, strongest first.
type tier int

const (
	taskTier tier = iota
	dagTier
	operatorTier
	globalTier
)

// controls are what a rule or a DAG's author sets. Nil is not set.
type controls struct {
	flags   [flagCount]*bool
	exclude []*pattern
}

type rule struct {
	controls
	// label names the rule in a reason, and order is its place in the list.
	label string
	order int
	tier  tier
	// A nil matcher is a key that the scope does not have.
	dag, task, operator, hook *matcher
	locked                    bool
}

// matcher is a value of a scope: a name, or a pattern if it has one.
type matcher struct {
	text    string
	pattern *pattern
}

type object = map[string]any

func asObject(value any, name string, allowed ...string) (object, error) {
	fields, ok := value.(object)
	if !ok {
		return nil, fmt.Errorf("%s must be a JSON object", name)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(allowed, key) {
			return nil, fmt.Errorf("%s has the unknown key %q; it may have %s", name, key, strings.Join(allowed, ", "))
		}
	}
	return fields, nil
}

func parseRule(value any) (*rule, error) {
	fields, err := asObject(value, "a rule", "scope", "match_mode", "controls", "locked")
	if err != nil {
		return nil, err
	}
	r := &rule{}
	if locked, given := fields["locked"]; given {
		var ok bool
		if r.locked, ok = locked.(bool); !ok {
			return nil, errors.New("locked must be true or false")
		}
	}
	mode, given := fields["match_mode"]
	if given && mode != "exact" && mode != "regex" {
		return nil, errors.New(`match_mode must be "exact" or "regex"`)
	}
	if fields["scope"] == nil {
		return nil, errors.New(`scope is missing; "scope": {} is the global one`)
	}
	if err := r.parseScope(fields["scope"], mode == "regex"); err != nil {
		return nil, err
	}
	if r.controls, err = parseControls(fields["controls"], "controls"); err != nil {
		return nil, err
	}
	if err := r.checkControls(fields["controls"].(object)); err != nil {
		return nil, err
	}
	if keep := r.flags[hookLineage]; r.hook != nil && keep != nil {
		// With a hook, hook_lineage keeps or drops that hook's datasets.
		r.flags[hookLineage], r.exclude = nil, []*pattern{}
		if !*keep {
			r.exclude = []*pattern{everything}
		}
	}
	return r, nil
}

var everything, _ = compilePattern(".*")

func (r *rule) parseScope(value any, regex bool) error {
	keys := []string{"dag_id", "task_id", "operator", "hook"}
	scope, err := asObject(value, "scope", keys...)
	if err != nil {
		return err
	}
	for i, target := range []**matcher{&r.dag, &r.task, &r.operator, &r.hook} {
		value, given := scope[keys[i]]
		if !given {
			continue
		}
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("%s must be a string", keys[i])
		}
		*target = &matcher{text: text}
		if regex {
			if (*target).pattern, err = compilePattern(text); err != nil {
				return invalidPattern(keys[i], text, err)
			}
		}
	}
	switch {
	case r.task != nil && r.dag == nil:
		return errors.New("a scope with task_id needs dag_id")
	case r.operator != nil && r.dag != nil:
		return errors.New("a scope cannot have both operator and dag_id")
	case r.task != nil:
		r.tier = taskTier
	case r.dag != nil:
		r.tier = dagTier
	case r.operator != nil:
		r.tier = operatorTier
	default:
		r.tier = globalTier
	}
	return nil
}

func invalidPattern(key, source string, err error) error {
	return fmt.Errorf("%s has the pattern %.200q, which is not a valid regular expression: %w", key, source, err)
}

// checkControls refuses the controls that the rule's scope does not accept.
func (r *rule) checkControls(given object) error {
	keys := slices.Sorted(maps.Keys(given))
	others := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return key == excludeDatasets || key == flagNames[hookLineage]
	})
	switch {
	case len(keys) == 0:
		return errors.New("controls is empty")
	case r.hook != nil && len(others) > 0:
		return fmt.Errorf("a scope with hook accepts only exclude_datasets or hook_lineage, not %s", strings.Join(others, ", "))
	case r.hook != nil && len(keys) > 1:
		return errors.New("a scope with hook accepts exclude_datasets or hook_lineage, but not both")
	case (r.tier == taskTier || r.tier == operatorTier) && slices.Contains(keys, flagNames[emitDAGEvents]):
		return errors.New("a scope with task_id or operator does not accept emit_dag_events")
	}
	return nil
}

// parseControls returns the controls that are valid even if others are not.
func parseControls(value any, name string) (controls, error) {
	_, err := asObject(value, name, slices.Concat([]string{emitShorthand}, flagNames[:], []string{excludeDatasets})...)
	fields, _ := value.(object)
	boolean := func(key string) *bool {
		given, present := fields[key]
		if on, ok := given.(bool); ok {
			return &on
		}
		if present && err == nil {
			err = fmt.Errorf("%s must be true or false", key)
		}
		return nil
	}
	var c controls
	emit := boolean(emitShorthand)
	c.flags[emitTaskEvents], c.flags[emitDAGEvents] = emit, emit
	for f, key := range flagNames {
		if on := boolean(key); on != nil {
			c.flags[f] = on
		}
	}
	if list, given := fields[excludeDatasets]; given {
		var errPatterns error
		if c.exclude, errPatterns = parsePatterns(list); err == nil {
			err = errPatterns
		}
	}
	return c, err
}

func parsePatterns(value any) ([]*pattern, error) {
	notStrings := errors.New("exclude_datasets must be a list of strings")
	list, ok := value.([]any)
	if !ok {
		return nil, notStrings
	}
	patterns := []*pattern{}
	for _, item := range list {
		source, ok := item.(string)
		if !ok {
			return nil, notStrings
		}
		compiled, err := compilePattern(source)
		if err != nil {
			return nil, invalidPattern(excludeDatasets, source, err)
		}
		patterns = append(patterns, compiled)
	}
	return patterns, nil
}

// CheckAuthored says what is wrong with the overrides of a DAG's author.
func CheckAuthored(overrides json.RawMessage) error {
	_, err := parseAuthored(overrides)
	return err
}

func parseAuthored(overrides json.RawMessage) (controls, error) {
	if len(overrides) == 0 {
		return controls{}, nil
	}
	var value any
	if err := json.Unmarshal(overrides, &value); err != nil {
		return controls{}, fmt.Errorf("the authored policy is not valid JSON: %w", err)
	}
	return parseControls(value, "the authored policy")
}

// withholding is the part of a rule that holds something back. It stands in for
// a rule of which it cannot be told in time whether it matches.
func (r *rule) withholding() *rule {
	part := *r
	for f, on := range part.flags {
		if on != nil && *on {
			part.flags[f] = nil
		}
	}
	if len(part.exclude) == 0 {
		part.exclude = nil
	}
	return &part
}

func sources(patterns []*pattern) []string {
	texts := make([]string, len(patterns))
	for i, p := range patterns {
		texts[i] = p.source
	}
	return texts
}
