package datahub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

// maxText keeps an aspect with several long texts inside one Kafka message.
const maxText = 100_000

// info is dataFlowInfo and dataJobInfo.
type info struct {
	Properties  map[string]string `json:"customProperties"`
	ExternalURL string            `json:"externalUrl"`
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Type        json.RawMessage   `json:"type,omitempty"`
	Env         string            `json:"env,omitempty"`
}

func shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

func (e *Encoder) addFlow(out *proposals, dag *lineage.DAG) {
	urn := e.flowURN(dag.ID)
	e.addEntity(out, urn, dag)
	path := []object{{"id": dag.ID}}
	if e.PlatformInstance != "" {
		path = slices.Insert(path, 0, object{"id": e.PlatformInstance, "urn": e.instanceURN()})
	}
	out.upsert(urn, "browsePathsV2", object{"path": path})
	if !readable(dag) {
		return
	}
	description := dag.Description + dag.DocMD
	if dag.Description != "" && dag.DocMD != "" {
		description = dag.Description + "\n\n" + dag.DocMD
	}
	out.upsert(urn, "dataFlowInfo", info{
		Properties: flowProperties(dag), ExternalURL: e.BaseURL + "/tree?dag_id=" + dag.ID,
		Name: dag.ID, Description: shorten(description), Env: e.Environment(),
	})
	for _, tag := range e.tagsOf(dag) {
		out.setRemoved(tag, false)
	}
}

func flowProperties(dag *lineage.DAG) map[string]string {
	attribute := func(name string) gjson.Result { return gjson.ParseBytes(dag.Attributes[name]) }
	tags := make([]string, len(dag.Tags))
	for i, tag := range dag.Tags {
		quoted, _ := asciiJSON(tag) // A string always encodes.
		tags[i] = string(quoted)
	}
	properties := map[string]string{
		"catchup": cmp.Or(attribute("catchup").String(), "false"), "is_paused_upon_creation": attribute("is_paused_upon_creation").String(),
		"description": shorten(dag.Description), "doc_md": shorten(dag.DocMD), "fileloc": dag.Fileloc,
		"tags": "[" + strings.Join(tags, ", ") + "]", "timezone": attribute("timezone").String(), "start_date": attribute("start_date").Str,
	}
	if start := attribute("start_date"); start.Type == gjson.Number {
		properties["start_date"] = string(python.AppendISO(nil, time.UnixMicro(int64(math.Round(start.Num*1e6)))))
	}
	if schedule := attribute("timetable_summary").Str; schedule != "" {
		properties["schedule"] = schedule
	}
	return properties
}

// addUnrunJobs makes every task of a DAG exist, so that an edge to one that
// never runs is shown.
func (e *Encoder) addUnrunJobs(out *proposals, report *lineage.Report) {
	for _, taskID := range slices.Sorted(maps.Keys(report.DAG.Tasks)) {
		if !report.Muted[taskID] {
			out.setRemoved(e.jobURN(report.DAG.ID, taskID), false)
		}
	}
}

// addEntity adds what a flow and a job have in common.
func (e *Encoder) addEntity(out *proposals, urn string, dag *lineage.DAG) {
	out.setRemoved(urn, false)
	e.addPlatformInstance(out, urn)
	if readable(dag) {
		out.add(proposal{urn: urn, aspect: ownershipAspect, patch: true}, ownership.patch(e.ownersOf(dag), nil))
		out.add(proposal{urn: urn, aspect: tagsAspect, patch: true}, globalTags.patch(e.tagsOf(dag), nil))
	}
}

func (e *Encoder) addPlatformInstance(out *proposals, urn string) {
	if e.PlatformInstance != "" {
		out.upsert(urn, "dataPlatformInstance", object{"platform": airflowPlatform, "instance": e.instanceURN()})
	}
}

func (e *Encoder) ownersOf(dag *lineage.DAG) []string {
	switch {
	case !e.Owners:
		return nil
	case e.OwnersAsGroups:
		return allNamed(dag.Owners, "corpGroup", "corpuser")
	}
	return allNamed(dag.Owners, "corpuser", "corpGroup")
}

func (e *Encoder) tagsOf(dag *lineage.DAG) []string {
	if !e.Tags {
		return nil
	}
	return allNamed(dag.Tags, "tag")
}

func allNamed(names []string, kinds ...string) (list []string) {
	for _, name := range names {
		if name != "" {
			list = append(list, named(name, kinds...))
		}
	}
	return distinct(list)
}

func (e *Encoder) addJob(out *proposals, report *lineage.Report, declared declared) {
	dagID, task := report.DAG.ID, report.Task
	urn := e.jobURN(dagID, report.Try.TaskID)
	e.addEntity(out, urn, report.DAG)
	if !readable(report.DAG) {
		return
	}
	job := info{
		Properties: jobProperties(report, declared), ExternalURL: e.BaseURL + "/dags/" + dagID + "/tasks/" + task.ID,
		Name: task.ID, Type: json.RawMessage(`{"string":"COMMAND"}`), Env: e.Environment(),
	}
	if e.GridLinks {
		job.ExternalURL = e.BaseURL + "/dags/" + dagID + "/grid?task_id=" + task.ID
	}
	for _, name := range []string{"doc", "doc_md", "doc_json", "doc_yaml", "doc_rst"} {
		job.Description = cmp.Or(job.Description, shorten(gjson.ParseBytes(task.Attributes[name]).Str))
	}
	out.upsert(urn, "dataJobInfo", job)
}

// jobProperties are Python's reprs of the operator's attributes.
func jobProperties(report *lineage.Report, declared declared) map[string]string {
	task := report.Task
	attribute := func(name string) gjson.Result { return gjson.ParseBytes(task.Attributes[name]) }
	label := task.ID
	if task.Group != nil && task.Group.Prefixes {
		label = strings.TrimPrefix(label, task.Group.ID+".")
	}
	rule := cmp.Or(attribute("trigger_rule").Str, "all_success")
	properties := map[string]string{
		"task_id": repr(task.ID), "label": repr(cmp.Or(task.DisplayName, label)),
		"downstream_task_ids": python.List(task.Downstream), "inlets": shown(declared.inlets), "outlets": shown(declared.outlets),
		"trigger_rule":      fmt.Sprintf("<TriggerRule.%s: %s>", strings.ToUpper(rule), repr(rule)),
		"execution_timeout": timedeltaRepr(attribute("execution_timeout")),
	}
	for _, name := range []string{"depends_on_past", "email", "wait_for_downstream"} {
		properties[name] = python.Repr(task.Attributes[name])
	}
	if sql := report.Evidence.Fields["sql"].Value; sql != nil && report.Controls.ExtractOperatorMetadata {
		properties["sql"] = shorten(python.Repr(sql))
	}
	var problems []string
	for _, problem := range report.Lineage.Problems {
		// Inlets and outlets have other rules here than in OpenLineage.
		if problem.Kind != lineage.UntranslatedIolet {
			problems = append(problems, problem.Message)
		}
	}
	if problems != nil {
		properties["lineage_problems"] = shorten(strings.Join(problems, "\n"))
	}
	return properties
}

func timedeltaRepr(seconds gjson.Result) string {
	if seconds.Type != gjson.Number {
		return "None"
	}
	const second, day = 1_000_000, 86_400_000_000
	micro := int64(math.Round(seconds.Num * second))
	var parts []string
	for i, amount := range []int64{micro / day, micro % day / second, micro % second} {
		if amount != 0 {
			parts = append(parts, fmt.Sprintf("%s=%d", [...]string{"days", "seconds", "microseconds"}[i], amount))
		}
	}
	return "datetime.timedelta(" + cmp.Or(strings.Join(parts, ", "), "0") + ")"
}
