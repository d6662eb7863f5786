package policy

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/lineage"
)

// control is a flag or exclude_datasets, which are resolved alike.
type control struct {
	name string
	// valueIn returns the value as text, or nothing if it is not set.
	valueIn func(*controls) string
}

var exclusionControl = control{excludeDatasets, func(c *controls) string {
	if c.exclude == nil {
		return ""
	}
	return fmt.Sprintf("%q", sources(c.exclude))
}}

// allControls holds each flag at its own index.
var allControls = func() []control {
	var all []control
	for f, name := range flagNames {
		all = append(all, control{name, func(c *controls) string {
			if c.flags[f] == nil {
				return ""
			}
			return strconv.FormatBool(*c.flags[f])
		}})
	}
	return append(all, exclusionControl)
}()

// resolution is the policy for one task, or for the runs of one DAG.
type resolution struct {
	policy  *Policy
	subject subject
	// rules are those that match, weakest first.
	rules    []*rule
	authored controls
	controls lineage.Controls
	// mayExclude is false if no dataset of the task can be excluded.
	mayExclude bool
	exclusions cache[string, *Exclusion]
}

func (r *resolution) decide() {
	var err error
	if r.authored, err = parseAuthored([]byte(r.subject.authored)); err != nil {
		r.policy.audit(zerolog.WarnLevel, r.subject, "part of the override in the DAG's code is ignored: "+err.Error())
	}
	r.mayExclude = r.authored.exclude != nil || slices.ContainsFunc(r.rules, func(r *rule) bool { return r.exclude != nil })
	var reasons []string
	value := func(f flag) bool {
		if r.subject.isTask == (f == emitDAGEvents) {
			return f.defaultValue()
		}
		winner, why := r.choose(allControls[f], r.rules)
		if reasons = append(reasons, why...); winner == nil {
			return f.defaultValue()
		}
		return *winner.flags[f]
	}
	r.controls = lineage.Controls{
		Emit:                    value(emitTaskEvents) && value(emitDAGEvents),
		ExtractOperatorMetadata: value(extractOperatorMetadata),
		IncludeSourceCode:       value(includeSourceCode),
		HookLineage:             value(hookLineage),
		IncludeFullTaskInfo:     value(includeFullTaskInfo),
	}
	// Clipped, so that appending to the shared slice copies it.
	r.controls.Reasons = slices.Clip(reasons)
}

// choose returns who decides a control, or nil for the default, and why.
func (r *resolution) choose(c control, rules []*rule) (*controls, []string) {
	var winner, lock *rule
	var value string
	var replaced []string
	for _, candidate := range slices.Backward(rules) {
		given := c.valueIn(&candidate.controls)
		switch {
		case given == "":
			continue
		case winner == nil:
			winner, value = candidate, given
		case given != value && candidate.rank() == winner.rank():
			r.policy.audit(zerolog.WarnLevel, r.subject, contradiction(c.name, candidate.label, winner.label))
		case c.name == excludeDatasets && candidate.rank() != winner.rank():
			replaced = append(replaced, candidate.label)
		}
		// Any matching lock holds, even where a narrower rule gives the value.
		if candidate.locked && lock == nil {
			lock = candidate
		}
	}
	var reasons []string
	explain := func(reason string) {
		reasons = append(reasons, reason)
		r.policy.audit(zerolog.InfoLevel, r.subject, reason)
	}
	const author = "extend_global_openlineage_emission_policy in the DAG's code"
	authored := c.valueIn(&r.authored)
	switch {
	case authored != "" && lock == nil:
		explain(c.name + " is " + authored + " by " + author)
		return &r.authored, reasons
	case winner == nil:
		return nil, nil
	}
	reason := c.name + " is " + value + " by " + winner.label
	for _, label := range replaced {
		reason += ", which replaces " + label
	}
	explain(reason)
	if authored != "" && authored != value {
		explain(author + " cannot make " + c.name + " " + authored + ": it is locked by " + lock.label)
	}
	return &winner.controls, reasons
}
