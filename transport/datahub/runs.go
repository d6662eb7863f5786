package datahub

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

var wholeTable = json.RawMessage(`{"partition":"FULL_TABLE_SNAPSHOT","type":"FULL_TABLE"}`)

// addInstance reports a try. As with the plugin, all the tries and map indexes
// of a task in one DAG run share an instance.
func (e *Encoder) addInstance(out *proposals, report *lineage.Report, found edges) {
	try, run := report.Try, report.Run
	name := run.DAGID + "_" + try.TaskID + "_" + run.RunID
	key, _ := asciiJSON(map[string]string{"cluster": escape(e.Cluster), "id": name, "orchestrator": "airflow"}) // Strings always encode.
	urn := fmt.Sprintf("urn:li:dataProcessInstance:%x", md5.Sum(key))

	event := object{"timestampMillis": out.observed, "partitionSpec": wholeTable, "status": "STARTED", "attempt": try.Number}
	if report.Event == lineage.Start {
		out.upsert(urn, "dataProcessInstanceProperties", e.instanceProperties(report, name))
		out.upsert(urn, "dataProcessInstanceRelationships", object{"parentTemplate": e.jobURN(run.DAGID, try.TaskID), "upstreamInstances": []string{}})
		e.addPlatformInstance(out, urn)
	} else {
		event["status"], event["result"] = "COMPLETE", object{"type": result(report), "nativeResultType": "airflow"}
	}
	if len(found.inputs) > 0 {
		out.upsert(urn, "dataProcessInstanceInput", object{"inputs": urns(found.inputs)})
	}
	if len(found.outputs) > 0 {
		out.upsert(urn, "dataProcessInstanceOutput", object{"outputs": urns(found.outputs)})
	}
	out.upsert(urn, "dataProcessInstanceRunEvent", event)
}

func result(report *lineage.Report) string {
	switch {
	case report.Event == lineage.Fail:
		return "FAILURE"
	case report.Try.State == "skipped":
		return "SKIPPED"
	}
	return "SUCCESS"
}

// instanceProperties describe the try as it stood when it started.
func (e *Encoder) instanceProperties(report *lineage.Report, name string) object {
	try, run := report.Try, report.Run
	page := e.LogURL(e.BaseURL, report)
	kind := "BATCH_AD_HOC"
	if strings.HasPrefix(run.RunID, "scheduled__") {
		kind = "BATCH_SCHEDULED"
	}
	return object{
		"name": name, "type": kind, "externalUrl": page,
		"created": object{"time": report.Time.UnixMilli(), "actor": "urn:li:corpuser:datahub"},
		"customProperties": map[string]string{
			"orchestrator": "airflow", "dag_id": run.DAGID, "task_id": try.TaskID, "run_id": run.RunID, "log_url": page,
			"operator": cmp.Or(report.Task.Class, try.Operator), "state": "TaskInstanceState.RUNNING",
			"start_date": strings.Replace(string(python.AppendISO(nil, report.Time)), "T", " ", 1), "end_date": "None",
			"try_number": strconv.Itoa(try.Number - 1), "max_tries": strconv.Itoa(try.MaxTries),
		},
	}
}

// addPlaceholders makes the datasets exist, and records a successful try's writes.
func addPlaceholders(out *proposals, report *lineage.Report, found edges) {
	for _, d := range append(sorted(found.inputs), sorted(found.outputs)...) {
		out.upsert(d.urn(), "datasetKey", struct {
			Platform string `json:"platform"`
			Name     string `json:"name"`
			Origin   string `json:"origin"`
		}{"urn:li:dataPlatform:" + d.platform, d.name, d.env})
	}
	if report.Event != lineage.Complete || result(report) != "SUCCESS" {
		return
	}
	for _, urn := range urns(found.outputs) {
		out.upsert(urn, "operation", object{
			"timestampMillis": out.observed, "lastUpdatedTimestamp": out.observed, "partitionSpec": wholeTable,
			"actor": "urn:li:corpuser:airflow", "operationType": "CREATE",
		})
	}
}
