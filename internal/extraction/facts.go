package extraction

import (
	"context"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/catalog"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// facts are what the parent has looked up for a job.
type facts struct {
	Connections []connectionFact
	Tables      []tableFact
}

type connectionFact struct {
	lineage.Connection
	Err        string
	HasCatalog bool
}

type tableKey struct {
	ConnID string
	Table  naming.TableRef
}

type tableFact struct {
	Key         tableKey
	Description naming.Description
}

// needs are the connections that a job lacked, and all the tables that it asked about.
type needs struct {
	Connections []string
	Tables      []tableNeed
}

type tableNeed struct {
	Key       tableKey
	Redefined bool
}

// taskKey identifies a task across its runs.
type taskKey struct{ dag, task string }

// lookups remembers the connections of one call of Extract.
type lookups struct {
	*Extractor
	ctx         context.Context
	connections map[string]connectionFact
}

func (l *lookups) connection(id string) connectionFact {
	fact, found := l.connections[id]
	if !found {
		conn, err := l.options.Connections.Get(l.ctx, id)
		fact = connectionFact{Connection: conn, HasCatalog: l.options.Catalog.Covers(id)}
		if fact.ID = id; err != nil {
			fact.Err = err.Error()
		}
		l.connections[id] = fact
	}
	return fact
}

func (l *lookups) addConnection(it *item, id string) {
	known := &it.job.Facts.Connections
	if id == "" || slices.ContainsFunc(*known, func(fact connectionFact) bool { return fact.ID == id }) {
		return
	}
	fact, used := usedConnection(it.latest(), id)
	if used {
		fact.HasCatalog = l.options.Catalog.Covers(id)
	} else {
		fact = l.connection(id)
	}
	if fact.HasCatalog && !l.options.Catalog.Describes(it.latest().Time) {
		fact.HasCatalog = false
		it.notes = append(it.notes, "the catalog of "+id+" was not read: the try is older than [ol_agent] catalog_max_age")
	}
	*known = append(*known, fact)
}

// foresee supplies what a job is likely to need, so that most take one round:
// the connections in its fields, and what its task needed the last time.
func (l *lookups) foresee(it *item) {
	if it.job.isPlain() {
		return
	}
	for name, field := range it.job.Task.Fields {
		if isConnectionField(name) {
			l.addConnection(it, gjson.ParseBytes(field.Value).Str)
		}
	}
	last, _ := l.lastNeeds.Get(it.taskKey())
	for _, id := range last.Connections {
		l.addConnection(it, id)
	}
	for _, need := range last.Tables {
		if description, ok := l.options.Catalog.Cached(need.Key.ConnID, need.Key.Table, it.latest().Time); ok {
			it.job.Facts.Tables = append(it.job.Facts.Tables, tableFact{need.Key, description})
		}
	}
}

// supply looks up what the items asked for, and returns those that learnt something.
func (l *lookups) supply(items []*item) (again []*item) {
	described := l.describe(items)
	for _, it := range items {
		asked := it.answer.Needs
		if len(asked.Connections) == 0 && len(asked.Tables) == 0 {
			continue
		}
		for _, id := range asked.Connections {
			l.addConnection(it, id)
		}
		last, _ := l.lastNeeds.Get(it.taskKey())
		// The newest come first, so that ids that change with each run age out.
		connections := slices.Concat(asked.Connections, last.Connections)
		l.lastNeeds.Add(it.taskKey(), needs{connections[:min(len(connections), maxRemembered)], asked.Tables})

		tables := described[it]
		if len(asked.Connections) > 0 || !sameTables(tables, it.job.Facts.Tables) {
			it.job.Facts.Tables = tables
			again = append(again, it)
		}
	}
	return again
}

// maxRemembered is how many connections are remembered for a task.
const maxRemembered = 8

func sameTables(a, b []tableFact) bool {
	if len(a) != len(b) {
		return false
	}
	index := make(map[tableKey]naming.Description, len(a))
	for _, fact := range a {
		index[fact.Key] = fact.Description
	}
	return !slices.ContainsFunc(b, func(fact tableFact) bool {
		other, found := index[fact.Key]
		return !found || other.TableRef != fact.Description.TableRef || !slices.Equal(other.Columns, fact.Description.Columns)
	})
}

// describe asks each warehouse once for all the items' tables.
func (l *lookups) describe(items []*item) map[*item][]tableFact {
	type request struct {
		wants   []catalog.Want
		owners  []*item
		answers []*naming.Description
		err     error
	}
	requests := map[string]*request{}
	for _, it := range items {
		ended := it.latest().Event != lineage.Start
		for _, need := range it.answer.Needs.Tables {
			r := requests[need.Key.ConnID]
			if r == nil {
				r = &request{}
				requests[need.Key.ConnID] = r
			}
			r.wants = append(r.wants, catalog.Want{Table: need.Key.Table, At: it.latest().Time, Redefined: need.Redefined && ended && !it.described})
			r.owners = append(r.owners, it)
		}
		it.described = it.described || len(it.answer.Needs.Tables) > 0
	}
	var reads sync.WaitGroup
	for connID, r := range requests {
		reads.Go(func() { r.answers, r.err = l.options.Catalog.Describe(l.ctx, connID, r.wants) })
	}
	reads.Wait()

	described := map[*item][]tableFact{}
	for connID, r := range requests {
		for i, it := range r.owners {
			if r.answers[i] != nil {
				described[it] = append(described[it], tableFact{tableKey{connID, r.wants[i].Table}, *r.answers[i]})
			} else if r.err != nil {
				it.addProblem(lineage.Problem{Kind: lineage.CatalogUnavailable, Message: r.err.Error(), Subject: connID})
			}
		}
	}
	return described
}
