package evidence

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/hooklineage"
	"github.com/ol-agent/ol-agent/lineage"
)

// cachedSources is how many DAG files are kept in scanned form.
const cachedSources = 2000

// investigation looks up, once for a batch, what tells a statement's connection.
type investigation struct {
	*Witness
	ctx   context.Context
	began time.Time
	types map[string]string
	// err is the first failure to read Airflow.
	err error
}

func (c *investigation) attribute(report *lineage.Report, log *tasklog.Log) []lineage.Statement {
	clues := hooklineage.Clues{
		DAGID: report.Run.DAGID, TaskID: report.Try.TaskID, Settings: c.HookConnections, Type: c.typeOf,
		Source: func() *hooklineage.Source {
			source, err := c.sources.before(c.ctx, report, c.began)
			c.err = cmp.Or(c.err, err)
			return source
		},
	}
	for _, name := range slices.Sorted(maps.Keys(report.Evidence.Fields)) {
		if id := report.Evidence.Fields[name].Value; strings.HasSuffix(name, "conn_id") {
			clues.Fields = append(clues.Fields, gjson.ParseBytes(id).Str)
		}
	}
	type circumstances struct {
		hook    string
		fetched int
	}
	attributed := map[circumstances]lineage.Statement{}
	seen := make(map[lineage.Statement]bool, len(log.Statements))
	var statements []lineage.Statement
	for _, logged := range log.Statements {
		statement, known := attributed[circumstances{logged.Hook, logged.Fetched}]
		if !known {
			statement.Hook = logged.Hook
			if clues.Attribute(&statement, log.Connections[:logged.Fetched]); statement.Hook == "" {
				// Rules with a hook scope must hold on Airflow 2 as well.
				statement.Hook = hooklineage.ClassFor(c.typeOf(statement.ConnID))
			}
			attributed[circumstances{logged.Hook, logged.Fetched}] = statement
		}
		if statement.SQL = logged.SQL; !seen[statement] {
			seen[statement], statements = true, append(statements, statement)
		}
	}
	return statements
}

func (c *investigation) typeOf(id string) string {
	if c.types == nil {
		// A source that fails leaves its connections unknown, and is reported by the store.
		all, _ := c.Connections.All(c.ctx)
		c.types = make(map[string]string, len(all))
		for _, conn := range all {
			c.types[conn.ID] = conn.Type
		}
	}
	// A connection in the environment has its id in upper case.
	return cmp.Or(c.types[id], c.types[strings.ToUpper(id)])
}

// sources caches what DAG files say about connections.
type sources struct {
	code  Code
	cache *lru.Cache[airflow.DAGRef, storedSource]
}

type storedSource struct {
	source           *hooklineage.Source
	storedAt, readAt time.Time
}

func newSources(code Code) *sources {
	cache, _ := lru.New[airflow.DAGRef, storedSource](cachedSources) // The size is valid.
	return &sources{code: code, cache: cache}
}

// before returns a DAG's file unless Airflow has replaced it since the try began.
func (s *sources) before(ctx context.Context, report *lineage.Report, fresh time.Time) (*hooklineage.Source, error) {
	ref, began := airflow.DAGRef{DAGID: report.DAG.ID, VersionID: report.DAG.VersionID}, report.Try.StartedAt
	if report.DAG.Hash == "" {
		return nil, nil
	}
	stored, cached := s.cache.Get(ref)
	if !cached || stored.readAt.Before(fresh) && stored.readAt.Before(began.Add(clockSlack)) {
		text, storedAt, err := s.code.Code(ctx, airflow.Version{DAGRef: ref})
		if err != nil {
			return nil, err
		}
		if !cached || !storedAt.Equal(stored.storedAt) {
			if stored.source = nil; text != "" {
				stored.source = hooklineage.ReadSource(text)
			}
		}
		stored.storedAt, stored.readAt = storedAt, time.Now()
		s.cache.Add(ref, stored)
	}
	if stored.storedAt.After(began) {
		return nil, nil
	}
	return stored.source, nil
}
