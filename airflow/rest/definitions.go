package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/serialized"
	"github.com/ol-agent/ol-agent/lineage"
)

// definitionLife is how soon an edit is noticed that adds no version and no task.
const definitionLife = 5 * time.Minute

// unknownValue stands for each template field, since the API shows only their
// names. As a Jinja expression it counts as known to the running task alone.
const unknownValue = "{{ not shown by the REST API }}"

// definition is a DAG as the API showed it, in the form that Airflow stores.
type definition struct {
	version airflow.Version
	stored  []byte
	tasks   map[string]bool
	// aliases says whether this Airflow may have asset aliases.
	aliases bool
	readAt  time.Time
}

// Versions gives each DAG's newest definition, which is the only one that the API
// shows, or the one asked for if that was the newest when it was last read.
func (s *Source) Versions(ctx context.Context, dags []airflow.DAGRef) (map[airflow.DAGRef]airflow.Version, error) {
	found := make(map[airflow.DAGRef]airflow.Version, len(dags))
	for _, ref := range dags {
		read, err := s.definition(ctx, ref)
		if errors.Is(err, ErrAbsent) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found[ref] = read.version
	}
	return found, nil
}

// DAG parses a definition.
func (s *Source) DAG(ctx context.Context, version airflow.Version) (*lineage.DAG, error) {
	read, err := s.definition(ctx, version.DAGRef)
	if err != nil && !errors.Is(err, ErrAbsent) {
		return nil, err
	}
	var dag *lineage.DAG
	if err == nil {
		dag, err = serialized.Parse(read.stored)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", airflow.ErrUnreadable, err)
	}
	read.version.Label(dag)
	return dag, nil
}

// Code gives nothing: the API does not say which function of a file a task calls.
func (*Source) Code(context.Context, airflow.Version) (string, time.Time, error) {
	return "", time.Time{}, nil
}

func (s *Source) definition(ctx context.Context, ref airflow.DAGRef) (*definition, error) {
	newest, ok := s.definitions.Get(airflow.DAGRef{DAGID: ref.DAGID})
	if !ok || time.Since(newest.readAt) > definitionLife {
		var err error
		if newest, err = s.readDefinition(ctx, ref.DAGID); err != nil {
			return nil, err
		}
		s.definitions.Add(airflow.DAGRef{DAGID: ref.DAGID}, newest)
		s.definitions.Add(newest.version.DAGRef, newest)
	}
	if pinned, ok := s.definitions.Get(ref); ok {
		return pinned, nil
	}
	return newest, nil
}

// expireDefinition forgets a DAG of which an open run shows a later form.
func (s *Source) expireDefinition(read *snapshot) {
	ref := airflow.DAGRef{DAGID: read.run.DAGID}
	newest, ok := s.definitions.Peek(ref)
	if !ok || finished(read.run.State) && read.run.EndedAt.Before(newest.version.StoredAt) {
		return
	}
	for _, present := range read.instances {
		// Version ids are UUIDs that sort by time.
		if present.VersionID > newest.version.VersionID || present.VersionID == "" && !newest.tasks[present.TaskID] && present.State != "removed" {
			s.definitions.Remove(ref)
		}
	}
}

func (s *Source) readDefinition(ctx context.Context, dagID string) (*definition, error) {
	details, err := s.get(ctx, pathOf("dags", dagID, "details"), nil)
	if err != nil {
		return nil, err
	}
	listed, err := s.get(ctx, pathOf("dags", dagID, "tasks"), nil)
	if err != nil {
		return nil, err
	}
	read := &definition{tasks: map[string]bool{}, readAt: time.Now()}
	tasks := map[string]object{}
	var ordered []object
	for _, row := range listed.Get("tasks").Array() {
		id := text(row.Get("task_id"))
		read.tasks[id], tasks[id] = true, storedTask(row)
		ordered = append(ordered, tasks[id])
	}
	if read.aliases, err = s.addAssets(ctx, dagID, tasks); err != nil {
		return nil, err
	}
	dag := pick(details.Result, "dag_id", "fileloc", "description", "doc_md", "catchup", "owner_links")
	if timeout := details.Get("dag_run_timeout"); timeout.Type != gjson.Null {
		dag["dagrun_timeout"] = json.RawMessage(timeout.Raw)
	}
	dag["tags"], dag["params"], dag["tasks"] = sortedNames(details.Get("tags.#.name")), storedParams(details.Get("params")), ordered
	if summary := details.Get("timetable_summary").Str; summary != "" {
		dag["schedule_interval"] = summary
	} else if interval := details.Get("schedule_interval"); interval.IsObject() {
		dag["schedule_interval"] = interval.Get("value").Str
	}
	if read.stored, err = json.Marshal(object{"__version": 3, "dag": dag}); err != nil {
		return nil, err
	}
	latest := details.Get("latest_dag_version")
	read.version = airflow.Version{
		DAGRef:     airflow.DAGRef{DAGID: dagID, VersionID: text(latest.Get("id"))},
		Hash:       strconv.FormatUint(xxhash.Sum64(read.stored), 16),
		StoredAt:   cmp.Or(timeOf(latest.Get("created_at")), timeOf(details.Get("last_parsed_time"))),
		Number:     int(latest.Get("version_number").Int()),
		BundleName: text(latest.Get("bundle_name")), BundleVersion: text(latest.Get("bundle_version")),
	}
	return read, nil
}

type object = map[string]any

// pick copies the members that Airflow shows as it stores them.
func pick(row gjson.Result, names ...string) object {
	picked := object{}
	for _, name := range names {
		if value := row.Get(name); value.Type != gjson.Null {
			picked[name] = json.RawMessage(value.Raw)
		}
	}
	return picked
}

// sortedNames orders what Airflow keeps in a set, so that the hash is stable.
func sortedNames(list gjson.Result) []string {
	names := []string{}
	for _, name := range list.Array() {
		names = append(names, name.Str)
	}
	slices.Sort(names)
	return names
}

func storedTask(row gjson.Result) object {
	task := pick(row, "task_id", "owner", "doc_md", "trigger_rule", "depends_on_past", "wait_for_downstream",
		"queue", "pool", "ui_color", "ui_fgcolor")
	for _, name := range []string{"retries", "priority_weight", "pool_slots"} {
		task[name] = row.Get(name).Int()
	}
	fields := sortedNames(row.Get("template_fields"))
	for _, name := range fields {
		task[name] = unknownValue
	}
	class := row.Get("class_ref.class_name").Str
	task["task_type"], task["_task_module"], task["_is_empty"] = class, row.Get("class_ref.module_path").Str, class == "EmptyOperator"
	task["_is_mapped"], task["params"] = row.Get("is_mapped").Bool(), storedParams(row.Get("params"))
	task["template_fields"], task["downstream_task_ids"] = fields, sortedNames(row.Get("downstream_task_ids"))
	return task
}

func storedParams(params gjson.Result) object {
	stored := object{}
	for name, param := range params.ForEach {
		if value := param.Get("value"); value.Exists() {
			stored[name.Str] = object{"default": json.RawMessage(value.Raw)}
		}
	}
	return stored
}

// addAssets gives tasks the inlets and outlets that the list of assets shows.
func (s *Source) addAssets(ctx context.Context, dagID string, tasks map[string]object) (aliases bool, err error) {
	known, err := s.version(ctx)
	if err != nil {
		return false, err
	}
	listed, err := s.all(ctx, known.spell("/assets"), known.spell("assets"), url.Values{"dag_ids": {dagID}, "order_by": {"id"}})
	if err != nil {
		return false, err
	}
	for _, asset := range listed.items {
		stored := object{"__type": "asset", "__var": pick(asset, "name", "uri", "group", "extra")}
		for side, users := range map[string]string{"inlets": "consuming_tasks", "outlets": "producing_tasks"} {
			for _, user := range asset.Get(users).Array() {
				if task := tasks[user.Get("task_id").Str]; task != nil && user.Get("dag_id").Str == dagID {
					list, _ := task[side].([]object)
					task[side] = append(list, stored)
				}
			}
		}
	}
	// Airflow 2 does not list its aliases.
	if known.airflow2() {
		return true, nil
	}
	items, _, err := s.page(ctx, "/assets/aliases", "asset_aliases", nil, 0, 1)
	return len(items) > 0, err
}
