package extraction

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/extractors/plugins"
	"github.com/ol-agent/ol-agent/extractors/sdk"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// pluginCall is one question to a plugin about one report.
type pluginCall struct {
	plugin *plugins.Plugin
	report *lineage.Report
	task   *sdk.Task
	// handles is false when the plugin is asked only for run facets.
	handles bool
	answer  plugins.Answer
	err     error
}

// askPlugins asks the first plugin that names each report's class, and those
// that want every task. Plugins work side by side.
func (l *lookups) askPlugins(tries []*lineage.Report) (all []*pluginCall) {
	var asking sync.WaitGroup
	handled := map[*lineage.Report]bool{}
	for _, plugin := range l.plugins {
		manifest := plugin.Manifest()
		first := len(all)
		for _, report := range tries {
			handles := report.Controls.ExtractOperatorMetadata && !handled[report] &&
				(slices.Contains(manifest.Operators, report.Task.Class) || slices.Contains(manifest.Operators, report.Task.ClassPath()))
			if handles || manifest.EveryTask {
				handled[report] = handled[report] || handles
				all = append(all, &pluginCall{plugin: plugin, report: report, task: l.pluginTask(report), handles: handles})
			}
		}
		calls := all[first:]
		asking.Go(func() {
			for _, call := range calls {
				call.answer, call.err = plugin.Ask(l.ctx, call.task)
			}
		})
	}
	asking.Wait()
	return all
}

func (l *lookups) pluginTask(report *lineage.Report) *sdk.Task {
	task := &sdk.Task{
		Event: sdk.Event(report.Event), Operator: report.Task.Class, Module: report.Task.Module,
		DAGID: report.Run.DAGID, RunID: report.Run.RunID, LogicalDate: report.Run.LogicalDate,
		TaskID: report.Try.TaskID, MapIndex: report.Try.MapIndex, TryNumber: report.Try.Number,
		Fields: map[string]json.RawMessage{}, Missing: map[string]string{}, Connections: map[string]sdk.Connection{},
	}
	for name, field := range l.arguments(report) {
		if field.Gap != "" {
			task.Missing[name] = string(field.Gap)
			continue
		}
		task.Fields[name] = field.Value
		if id := gjson.ParseBytes(field.Value).Str; isConnectionField(name) && id != "" {
			if fact := l.connection(id); fact.Err == "" {
				conn := sdk.Connection{Type: fact.Type, Host: naming.PublicHost(fact.Host), Port: fact.Port, Schema: fact.Schema}
				if db, err := naming.DatabaseOf(fact.Connection); err == nil {
					conn.Namespace = db.Namespace
				}
				task.Connections[id] = conn
			}
		}
	}
	return task
}

// replace puts the plugin's answer in the place of the built-in extractor's.
func (c *pluginCall) replace(j *job) {
	j.Plugged, j.Task = &c.answer.Lineage, extractors.Task{}
	if query := c.answer.Query; query != nil {
		j.Task = extractors.Task{Class: "SQLExecuteQueryOperator", Fields: map[string]lineage.Field{}}
		for name, text := range map[string]string{"sql": query.SQL, "conn_id": query.ConnID, "database": query.Database} {
			value, _ := json.Marshal(text) // A string always encodes.
			j.Task.Fields[name] = lineage.Field{Value: value}
		}
	}
}

// finish adds the plugin's failure or its run facets to the report.
func (c *pluginCall) finish() {
	found := &c.report.Lineage
	switch {
	case c.err != nil:
		problem := lineage.Problem{Kind: lineage.ExtractorFailed, Message: c.err.Error(), Subject: c.plugin.Name()}
		if errors.Is(c.err, plugins.ErrTimeout) {
			problem.Kind = lineage.TimedOut
		}
		found.Problems = append(found.Problems, problem)
		if c.handles {
			found.Extractor = c.answer.Lineage.Extractor
		}
	case !c.handles && len(c.answer.Lineage.RunFacets) > 0:
		facets := c.answer.Lineage.RunFacets
		maps.Copy(facets, found.RunFacets)
		found.RunFacets = facets
	}
}
