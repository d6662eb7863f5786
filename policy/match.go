package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
)

// index finds a task's rules without trying them all: a DAG id or an operator
// is matched against the patterns once, however many tasks share it.
type index struct {
	all, global     []*rule
	dags, operators scopeIndex
}

type scopeIndex struct {
	named    map[string][]*rule
	patterns []*rule
	matches  cache[string, []*rule]
}

func (x *index) add(r *rule) {
	r.order = len(x.all)
	x.all = append(x.all, r)
	switch r.tier {
	case globalTier:
		x.global = append(x.global, r)
	case operatorTier:
		x.operators.add(r.operator, r)
	default:
		x.dags.add(r.dag, r)
	}
}

func (x *scopeIndex) add(m *matcher, r *rule) {
	if m.pattern != nil {
		x.patterns = append(x.patterns, r)
		return
	}
	if x.named == nil {
		x.named = map[string][]*rule{}
	}
	x.named[m.text] = append(x.named[m.text], r)
}

func (r *resolution) find(x *scopeIndex, name string, key func(*rule) *matcher) []*rule {
	return x.matches.get(name, func() []*rule {
		return append(r.narrow(x.patterns, name, key), x.named[name]...)
	})
}

// narrow keeps the rules whose scope matches name, or has no such key.
func (r *resolution) narrow(rules []*rule, name string, key func(*rule) *matcher) []*rule {
	var kept []*rule
	for _, candidate := range rules {
		m := key(candidate)
		matched := m == nil || m.pattern == nil && m.text == name
		if m != nil && m.pattern != nil {
			var err error
			if matched, err = m.pattern.match(name); err != nil {
				r.policy.audit(zerolog.WarnLevel, r.subject, fmt.Sprintf(
					"matching %q took over %s, so only what it withholds is applied of %s", name, matchTimeout, candidate.label))
				matched, candidate = true, candidate.withholding()
			}
		}
		if matched {
			kept = append(kept, candidate)
		}
	}
	return kept
}

func (r *resolution) matchingRules() []*rule {
	s, x := r.subject, &r.policy.index
	ofDAG := r.find(&x.dags, s.dag, func(r *rule) *matcher { return r.dag })
	var rules []*rule
	if s.isTask {
		rules = slices.Concat(x.global, r.operatorRules(), r.narrow(ofDAG, s.task, func(r *rule) *matcher { return r.task }))
	} else {
		rules = slices.DeleteFunc(slices.Concat(x.global, ofDAG), func(r *rule) bool { return r.tier == taskTier })
	}
	if r.policy.selective && s.enabled {
		optIn := &rule{label: "enable_lineage in the DAG's code", order: -1, tier: dagTier}
		if s.isTask {
			optIn.tier = taskTier
		}
		optIn.flags[emitTaskEvents], optIn.flags[emitDAGEvents] = new(true), new(true)
		rules = append(rules, optIn)
	}
	return rules
}

func (r *resolution) operatorRules() []*rule {
	s, x := r.subject, &r.policy.index.operators
	operator := func(r *rule) *matcher { return r.operator }
	if !s.moduleUnknown {
		return r.find(x, strings.TrimPrefix(s.module+"."+s.class, "."), operator)
	}
	// A rule for a class of this name may be meant, so what it withholds is withheld.
	var rules []*rule
	for _, candidate := range r.policy.index.all {
		if m := candidate.operator; m != nil && s.class != "" && mentions(m, s.class) {
			rules = append(rules, candidate.withholding())
		}
	}
	return rules
}

func mentions(m *matcher, class string) bool {
	if m.text == class || strings.HasSuffix(strings.TrimSuffix(m.text, "$"), "."+class) {
		return true
	}
	if m.pattern == nil {
		return false
	}
	matched, err := m.pattern.match("module." + class)
	return matched || err != nil
}
