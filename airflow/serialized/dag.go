// Package serialized reads the JSON in which Airflow stores a DAG: format 1
// (Airflow 2), 2 (Airflow 3.0) and 3 (later). All give the same lineage.DAG.
// A newer format is read as the newest known one, since each so far has only
// renamed or omitted keys.
package serialized

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// Parse reads the JSON of serialized_dag.data. The caller sets what Airflow
// keeps beside it: the hash, the time, the version and the bundle. Nothing in
// the result is masked.
func Parse(data []byte) (*lineage.DAG, error) {
	if !json.Valid(data) {
		return nil, errors.New("the serialized DAG is not JSON")
	}
	top := members(gjson.ParseBytes(data))
	format := int(top["__version"].Int())
	stored := members(top["dag"])
	if format < 1 || len(stored) == 0 {
		return nil, errors.New(`the serialized DAG lacks "__version" or "dag"`)
	}
	params := parseParams(stored.take("params"))
	dag := &lineage.DAG{
		ID:          stored.take("dag_id", "_dag_id").text(),
		Fileloc:     stored.take("fileloc").text(),
		Description: stored.take("description", "_description").text(),
		DocMD:       stored.take("doc_md").text(),
		Tags:        stored.take("tags").sortedTexts(),
		Authored:    params.authored(),
		Tasks:       map[string]*lineage.Task{},
	}
	if dag.ID == "" {
		return nil, fmt.Errorf("the serialized DAG (format %d) has no dag_id", format)
	}
	defaults := taskDefaults(format, top["client_defaults"].Get("tasks"))
	for _, entry := range stored.take("tasks").ForEach {
		task := parseTask(unwrap(entry), format, defaults, params)
		if task.ID == "" {
			return nil, fmt.Errorf("a task of the serialized DAG %s (format %d) has no task_id", dag.ID, format)
		}
		dag.Tasks[task.ID] = task
	}
	linkTasks(dag)
	addGroup(dag, members(stored.take("task_group", "_task_group").Result), nil, enclosure{instances: 1}, 0)
	labelEdges(dag, stored.take("edge_info").Result)

	stored.take("dag_dependencies")
	schedule := parseSchedule(stored, format)
	dag.Attributes = stored.attributes()
	schedule.addTo(dag.Attributes)
	params.addTo(dag.Attributes, nil)
	return dag, nil
}

// linkTasks fills in what Airflow derives from the tasks when it loads a DAG.
func linkTasks(dag *lineage.DAG) {
	for _, task := range dag.Tasks {
		for _, id := range task.Downstream {
			if next := dag.Tasks[id]; next != nil {
				next.Upstream = append(next.Upstream, task.ID)
			}
		}
		for owner := range strings.SplitSeq(task.Owner, ",") {
			if owner = strings.TrimSpace(owner); owner != "" {
				dag.Owners = append(dag.Owners, owner)
			}
		}
	}
	for _, task := range dag.Tasks {
		slices.Sort(task.Upstream)
	}
	slices.Sort(dag.Owners)
	dag.Owners = slices.Clone(slices.Compact(dag.Owners))
}
