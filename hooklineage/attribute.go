package hooklineage

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// Clues are what tells the connection of a statement that was found in a log.
type Clues struct {
	DAGID, TaskID string
	// Settings gives a connection id by "DAG.TASK", by DAG, or by a hook's class.
	Settings map[string]string
	// Fields holds the ids in the operator's own fields.
	Fields []string
	// Type gives the type of a connection, or "" for one that is not known.
	Type func(id string) string
	// Source reads the DAG's file as it was when the try began, or gives nil.
	Source func() *Source
}

const remedy = "name it in [ol_agent] hook_connections, or install the companion"

// Attribute sets the statement's connection, or the reason for which it has
// none. The log had named the fetched connections by the time that it ran.
func (c *Clues) Attribute(statement *lineage.Statement, fetched []string) {
	h := hookNamed(statement.Hook)
	name := cmp.Or(h.class, "a hook")
	// A connection that is not known could be of any type.
	possible := func(ids []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return c.Type(id) != "" && !h.opens(c.Type(id)) })
	}
	decide := func(ids []string, inferredFrom string) {
		if len(ids) > 1 {
			statement.Reason = fmt.Sprintf("the SQL of %s could have run on any of the connections %s; %s", name, strings.Join(ids, ", "), remedy)
			return
		}
		if statement.ConnID = ids[0]; inferredFrom != "" {
			statement.Reason = fmt.Sprintf("the connection of %s was inferred: %s is the only one of its type in %s", name, ids[0], inferredFrom)
		}
	}
	// Airflow masks a password wherever it stands, and "postgres" is a common one.
	if strings.Contains(statement.Hook, naming.Mask) && h.module != "" {
		statement.Hook = h.path()
	}
	if slices.ContainsFunc(fetched, func(id string) bool { return strings.Contains(id, naming.Mask) }) {
		fetched = nil
	}
	logged := possible(fetched)
	if len(logged) == 1 {
		decide(logged, "")
		return
	}
	for _, key := range []string{c.DAGID + "." + c.TaskID, c.DAGID, statement.Hook, h.class} {
		if id := c.Settings[key]; id != "" && len(possible([]string{id})) == 1 {
			decide([]string{id}, "")
			return
		}
	}
	if len(logged) > 1 {
		decide(logged, "")
		return
	}
	if own := c.ofType(&h, c.Fields); len(own) > 0 {
		decide(own, "the operator's fields")
		return
	}
	source := c.Source()
	if source == nil {
		statement.Reason = fmt.Sprintf("the log names no connection for the SQL of %s, and the DAG's source as it was then is not to be had; %s", name, remedy)
		return
	}
	named := c.ofType(&h, source.literals)
	// What the source hands to the hook counts even if the agent does not know it.
	for _, id := range source.passed[h.class] {
		named = appendNew(named, id)
	}
	if source.bare[h.class] && h.defaultConn != "" {
		named = appendNew(named, h.defaultConn)
	}
	if len(named) == 0 {
		statement.Reason = fmt.Sprintf("neither the log nor the DAG's source names a connection for the SQL of %s; %s", name, remedy)
		return
	}
	decide(named, "the DAG's source")
}

func (c *Clues) ofType(h *hook, ids []string) (known []string) {
	for _, id := range ids {
		if connType := c.Type(id); connType != "" && h.opens(connType) {
			known = appendNew(known, id)
		}
	}
	return known
}

// Source is what a DAG's file says about connections. It holds unmasked text.
type Source struct {
	literals []string
	// passed holds the literal ids given to each hook class, and bare the
	// classes that are called with none.
	passed map[string][]string
	bare   map[string]bool
}

var (
	connectionID = regexp.MustCompile(`^[\w.-]{1,250}$`)
	bareCall     = regexp.MustCompile(`(?m)^[^#\n]*?\b(\w+Hook)\(\s*\)`)
	callBefore   = regexp.MustCompile(`\b(\w+Hook)\(\s*(?:\w*conn_id\s*=\s*)?$`)
)

// ReadSource scans a DAG's file.
func ReadSource(text string) *Source {
	const lookBack = 200
	s := &Source{passed: map[string][]string{}, bare: map[string]bool{}}
	for _, literal := range python.Literals(text) {
		if !connectionID.MatchString(literal.Text) {
			continue
		}
		s.literals = append(s.literals, literal.Text)
		if before := text[max(0, literal.Start-lookBack):literal.Start]; strings.Contains(before, "Hook(") {
			if call := callBefore.FindStringSubmatch(before); call != nil {
				s.passed[call[1]] = appendNew(s.passed[call[1]], literal.Text)
			}
		}
	}
	slices.Sort(s.literals)
	s.literals = slices.Compact(s.literals)
	for _, call := range bareCall.FindAllStringSubmatch(text, -1) {
		s.bare[call[1]] = true
	}
	return s
}
