package facets

import (
	"bytes"
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// identity names a run and its job.
type identity struct {
	runID, namespace, name string
	// jobType is the rendered facet, or empty for a foreign job that gave none.
	jobType []byte
}

func jobType(processing, integration, kind string) []byte {
	return render(func(w *writer) {
		w.facet(jobFacets, "jobType")
		w.text("processingType", processing)
		w.text("integration", integration)
		w.text("jobType", kind)
		w.end()
	})
}

var (
	dagJobType   = jobType("BATCH", "AIRFLOW", "DAG")
	taskJobType  = jobType("BATCH", "AIRFLOW", "TASK")
	queryJobType = jobType("BATCH", "AIRFLOW", "QUERY")
)

func (e *Encoder) dagRunOf(run *lineage.DAGRun) *identity {
	return &identity{DAGRunID(e.Namespace, run), e.Namespace, run.DAGID, dagJobType}
}

func (e *Encoder) tryOf(run *lineage.DAGRun, try lineage.TryKey, instanceID string) *identity {
	return &identity{TryID(e.Namespace, run, try, instanceID), e.Namespace, run.DAGID + "." + try.TaskID, taskJobType}
}

// maxAncestors bounds a chain of DAG runs that triggered each other.
const maxAncestors = 1000

// ancestors returns the run that started a DAG run and the first of that chain.
// Either may be nil. What conf states comes first. TriggerDagRunOperator states
// it only while the provider is on, so the link is otherwise inferred.
func (e *Encoder) ancestors(run *lineage.DAGRun, depth int) (parent, root *identity) {
	if bytes.Contains(run.Conf, []byte(`"openlineage"`)) {
		stated := gjson.GetBytes(run.Conf, "openlineage")
		parent, root = statedIdentity(stated, "parent"), statedIdentity(stated, "rootParent")
		if parent != nil || root != nil {
			return parent, cmp.Or(root, parent)
		}
	}
	from := run.TriggeredFrom
	if from == nil || from.Run == nil || depth > maxAncestors {
		return nil, nil
	}
	if _, root = e.ancestors(from.Run, depth+1); root == nil {
		root = e.dagRunOf(from.Run)
	}
	return e.tryOf(from.Run, from.TryKey, from.InstanceID), root
}

// statedIdentity reads the keys of conf.openlineage that start with prefix. They
// count only when complete.
func statedIdentity(stated gjson.Result, prefix string) *identity {
	runID, valid := canonicalUUID(stated.Get(prefix + "RunId").Str)
	found := &identity{runID: runID, namespace: stated.Get(prefix + "JobNamespace").Str, name: stated.Get(prefix + "JobName").Str}
	if !valid || found.namespace == "" || found.name == "" {
		return nil
	}
	kind := stated.Get(prefix + "JobType")
	if a, b, c := kind.Get("processingType").Str, kind.Get("integration").Str, kind.Get("jobType").Str; a != "" && b != "" && c != "" {
		found.jobType = jobType(a, b, c)
	}
	return found
}

func (w *writer) parent(parent, root *identity) {
	if parent == nil {
		return
	}
	w.facet(runFacets, "parent")
	w.identity(parent)
	w.object("root")
	w.identity(root)
	w.end()
	w.end()
}

func (w *writer) identity(of *identity) {
	w.object("run")
	w.text("runId", of.runID)
	w.literal(`"facets":{}`)
	w.end()
	w.object("job")
	w.text("namespace", of.namespace)
	w.text("name", of.name)
	w.object("facets")
	w.raw(of.jobType)
	w.end()
	w.end()
}

// dependencies writes the jobs whose asset events started a DAG run.
func (e *Encoder) dependencies(w *writer, events []lineage.AssetEvent) {
	type producer struct{ namespace, name, runID string }
	var order []producer
	sent := map[producer][]*lineage.AssetEvent{}
	for i := range events {
		if from := e.producerOf(&events[i]); from != nil {
			key := producer{from.namespace, from.name, from.runID}
			if sent[key] == nil {
				order = append(order, key)
			}
			sent[key] = append(sent[key], &events[i])
		}
	}
	if len(order) == 0 {
		return
	}
	w.facet(runFacets, "jobDependencies")
	w.array("upstream")
	for _, from := range order {
		w.begin()
		w.text("dependency_type", "IMPLICIT_ASSET_DEPENDENCY")
		w.object("job")
		w.text("namespace", from.namespace)
		w.text("name", from.name)
		w.end()
		if from.runID != "" {
			w.object("run")
			w.text("runId", from.runID)
			w.end()
		}
		w.object("airflow")
		w.array("asset_events")
		for _, event := range sent[from] {
			w.assetEvent(event)
		}
		w.endArray()
		w.end()
		w.end()
	}
	w.endArray()
	w.literal(`"downstream":[]`)
	w.end()
}

// producerOf names the job that sent an asset event, and its run if that is known.
func (e *Encoder) producerOf(event *lineage.AssetEvent) *identity {
	if source := event.Source; source != nil && source.Run != nil {
		from := e.tryOf(source.Run, source.TryKey, source.InstanceID)
		if source.Number == 0 || source.Run.Instant().IsZero() {
			from.runID = ""
		}
		return from
	}
	stated := gjson.GetBytes(event.Extra, "openlineage")
	from := &identity{namespace: stated.Get("parentJobNamespace").String(), name: stated.Get("parentJobName").String()}
	if from.namespace == "" || from.name == "" {
		return nil
	}
	if runID, valid := canonicalUUID(stated.Get("parentRunId").Str); valid {
		from.runID = runID
	}
	return from
}

func (w *writer) assetEvent(event *lineage.AssetEvent) {
	w.begin()
	w.integer("asset_event_id", int(event.ID))
	w.integer("asset_id", int(event.AssetID))
	w.text("asset_uri", event.URI)
	if hasMembers(event.Extra) {
		w.value("asset_event_extra", event.Extra)
	}
	if event.Source != nil && event.Source.Run != nil {
		w.optional("dag_run_id", event.Source.Run.RunID)
	}
	w.optional("partition_key", event.PartitionKey)
	w.end()
}

func hasMembers(object []byte) bool { return bytes.ContainsRune(object, ':') }
