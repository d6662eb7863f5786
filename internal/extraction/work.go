package extraction

import (
	"errors"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/hooklineage"
	"github.com/ol-agent/ol-agent/internal/pool"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// Serve makes this process a worker.
func Serve() error { return pool.Serve(func(j job) packed { return pack(work(j)) }) }

// answer is a worker's result, and what it looked up on the way. If the parent
// knows more about that than the job said, it asks again.
type answer struct {
	Lineage lineage.Lineage
	Needs   needs
}

// work takes the steps in the provider's order. The first that finds a dataset
// has the last word on datasets.
func work(j job) answer {
	env := newEnvironment(j.Facts)
	found := extractors.Extract(&j.Task, env)
	if j.Plugged != nil {
		found = withPlugin(found, j.Plugged)
	} else if j.Extracted != nil {
		found = withPython(found, j.Extracted)
	}
	settled := settle(&found, lineage.ByExtractor) || j.Plugged == nil && j.Extracted != nil && j.Extracted.Final
	if settled {
		addQueryIDs(&found, j.Hooks.Statements, env)
	} else if !j.Hooks.IsEmpty() {
		hooklineage.Add(&found, &j.Hooks, env)
		found.Source = j.HooksFrom
		settled = settle(&found, lineage.ByHooks) || j.Hooks.Withheld
	}
	if !settled {
		extractors.AddIolets(&found, j.Inlets, j.Outlets)
		found.Source = j.IoletsFrom
		settled = settle(&found, lineage.ByIolets)
	}
	if !settled {
		found.Source = ""
		if len(found.Queries) > 0 {
			found.Source = j.HooksFrom
		}
	}
	return answer{found, env.needs}
}

// withPlugin adds a plugin's answer to the lineage of the SQL that it handed back.
func withPlugin(found lineage.Lineage, plugged *lineage.Lineage) lineage.Lineage {
	found.Extractor, found.RunFacets, found.JobFacets = plugged.Extractor, plugged.RunFacets, plugged.JobFacets
	found.Inputs = naming.Merge(append(found.Inputs, plugged.Inputs...))
	found.Outputs = naming.Merge(append(found.Outputs, plugged.Outputs...))
	return found
}

// settle drops the datasets whose names hide a secret, and reports whether the
// step has left any.
func settle(found *lineage.Lineage, step lineage.Step) bool {
	masked := func(dataset lineage.Dataset) bool {
		if !strings.Contains(dataset.Name, naming.Mask) && !strings.Contains(dataset.Namespace, naming.Mask) {
			return false
		}
		name := dataset.Namespace + " " + dataset.Name
		found.Problems = append(found.Problems, lineage.Problem{Kind: lineage.MaskedName, Message: "the name " + name + " holds a masked secret"})
		return true
	}
	found.Inputs, found.Outputs = slices.DeleteFunc(found.Inputs, masked), slices.DeleteFunc(found.Outputs, masked)
	if len(found.Inputs) == 0 && len(found.Outputs) == 0 {
		return false
	}
	found.Step = step
	return true
}

// environment answers from a job's facts, and records what was asked.
type environment struct {
	connections []connectionFact
	tables      map[tableKey]naming.Description
	needs       needs
	asked       map[tableKey]int
}

func newEnvironment(known facts) *environment {
	env := &environment{connections: known.Connections}
	if len(known.Tables) > 0 {
		env.tables = make(map[tableKey]naming.Description, len(known.Tables))
		for _, table := range known.Tables {
			env.tables[table.Key] = table.Description
		}
	}
	return env
}

var errNotLookedUp = errors.New("the connection was not looked up")

func (env *environment) fact(connID string) *connectionFact {
	for i := range env.connections {
		if env.connections[i].ID == connID {
			return &env.connections[i]
		}
	}
	return nil
}

func (env *environment) Connection(id string) (lineage.Connection, error) {
	switch fact := env.fact(id); {
	case fact == nil:
		if !slices.Contains(env.needs.Connections, id) {
			env.needs.Connections = append(env.needs.Connections, id)
		}
		return lineage.Connection{}, errNotLookedUp
	case fact.Err != "":
		return lineage.Connection{}, errors.New(fact.Err)
	default:
		return fact.Connection, nil
	}
}

func (env *environment) Catalog(connID string) naming.Catalog {
	if fact := env.fact(connID); fact == nil || !fact.HasCatalog {
		return nil
	}
	return connectionCatalog{env, connID}
}

type connectionCatalog struct {
	*environment
	connID string
}

func (c connectionCatalog) Describe(table naming.TableRef, redefined bool) (naming.Description, bool) {
	key := tableKey{c.connID, table}
	i, seen := c.asked[key]
	if !seen {
		if c.asked == nil {
			c.asked = map[tableKey]int{}
		}
		i = len(c.needs.Tables)
		c.asked[key] = i
		c.needs.Tables = append(c.needs.Tables, tableNeed{Key: key})
	}
	c.needs.Tables[i].Redefined = c.needs.Tables[i].Redefined || redefined
	description, known := c.tables[key]
	return description, known
}
