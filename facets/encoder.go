// Package facets turns a report into the OpenLineage events that Airflow's
// provider would have sent, with its run ids, job names and facets. The same
// report always gives the same bytes. Reports are masked before they come here.
package facets

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ol-agent/ol-agent/lineage"
)

// Options configure an Encoder.
type Options struct {
	Namespace string
	// AirflowVersion is as much of the version as is known, such as "3.1".
	AirflowVersion string
	// BaseURL is that of Airflow's pages, for links to task logs.
	BaseURL string
	// QueryJobName stands between a task's job name and the number of a query
	// that it ran through a hook. The default is "query".
	QueryJobName string
	// MaxEventBytes caps the size of an event. Zero is no cap.
	MaxEventBytes int
	// PartialSchemas gives a dataset whose schema is not known a schema facet
	// of the columns that column lineage names.
	PartialSchemas bool
	// Packages, if there are any, go in a debug facet.
	Packages map[string]string
	Client   Client
}

// Encoder is a transport.Encoder for OpenLineage. It is safe for concurrent use.
type Encoder struct {
	Options
	major, minor int
	// These facets are the same in every event.
	engineFacets, environmentFacet, runTagsFacet, locationFacet []byte
	dags                                                        *lru.Cache[dagKey, *renderedDAG]
}

// cachedDAGs bounds the DAG versions whose JSON is kept.
const cachedDAGs = 4096

// NewEncoder returns an encoder.
func NewEncoder(options Options) *Encoder {
	e := &Encoder{Options: options}
	e.Namespace = cmp.Or(e.Namespace, "default")
	e.QueryJobName = cmp.Or(e.QueryJobName, "query")
	_, _ = fmt.Sscanf(e.AirflowVersion, "%d.%d", &e.major, &e.minor) // An unknown version counts as the newest.
	e.dags, _ = lru.New[dagKey, *renderedDAG](cachedDAGs)            // It fails only for a size below 1.
	e.engineFacets = render(e.engine)
	e.environmentFacet = render(e.Client.environment)
	e.locationFacet = render(e.Client.Location.write)
	e.runTagsFacet = render(func(w *writer) { w.tags(runFacets, e.Client.runTags(nil)) })
	return e
}

// before says whether Airflow is known to be older than a version.
func (e *Encoder) before(major, minor int) bool {
	return e.major != 0 && (e.major < major || e.major == major && e.minor < minor)
}

// Encode returns a report's events in the order in which to send them: at the
// end of a try, the START and end of each of its queries come first.
func (e *Encoder) Encode(report *lineage.Report) ([]lineage.Message, error) {
	if report.Run == nil || report.DAG == nil || report.Try != nil && report.Task == nil {
		return nil, errors.New("encode an event: the report lacks its DAG run, DAG or task")
	}
	dagRun := e.dagRunOf(report.Run)
	parent, root := e.ancestors(report.Run, 0)
	if report.Try == nil {
		return e.emit(nil, e.dagEvent(report, dagRun, parent, root)), nil
	}
	root = cmp.Or(root, dagRun)
	try := e.tryOf(report.Run, report.Try.TryKey, report.Try.InstanceID)
	var messages []lineage.Message
	// A correction changes the try's result, and nothing that the try has done.
	if report.Event != lineage.Start && !report.Correction {
		for i := range report.Lineage.Queries {
			event := e.queryEvent(report, i, try, root)
			event.kind = lineage.Start
			messages = e.emit(messages, event)
			event.kind = report.Event
			messages = e.emit(messages, event)
		}
		for i := range report.Lineage.Events {
			messages = e.emitRecorded(messages, &report.Lineage.Events[i], root)
		}
	}
	return e.emit(messages, e.tryEvent(report, try, dagRun, root)), nil
}

// event is what differs between the events of a DAG run, a try and a query.
type event struct {
	kind               lineage.EventType
	at                 time.Time
	self, parent, root *identity
	// runFacets and jobFacets write those that are particular to the event.
	runFacets, jobFacets func(*writer)
	// supplied are an extractor's facets.
	suppliedRun, suppliedJob lineage.Facets
	problems                 []lineage.Problem
	inputs, outputs          []lineage.Dataset
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func (e *Encoder) emit(messages []lineage.Message, ev event) []lineage.Message {
	if e.Client.Drops != nil && e.Client.Drops(ev.self.name) {
		return messages
	}
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.b = w.b[:0]
	e.write(w, &ev)
	return append(messages, lineage.Message{
		Run: ev.self.runID, Event: ev.kind, Job: ev.self.name, Key: cmp.Or(ev.root, ev.self).partitionKey(), Body: e.capped(bytes.Clone(w.b)),
	})
}

func (id *identity) partitionKey() string { return "run:" + id.namespace + "/" + id.name }

func (e *Encoder) capped(body []byte) []byte {
	if e.MaxEventBytes > 0 && len(body) > e.MaxEventBytes {
		return shrink(body, e.MaxEventBytes)
	}
	return body
}

func (w *writer) eventHead(kind lineage.EventType, at time.Time) {
	w.text("eventType", string(kind))
	w.time("eventTime", at)
	w.text("producer", Producer)
	w.literal(`"schemaURL":"` + coreSchema + `RunEvent"`)
}

func (e *Encoder) write(w *writer, ev *event) {
	w.begin()
	w.eventHead(ev.kind, ev.at)

	w.object("run")
	w.text("runId", ev.self.runID)
	w.object("facets")
	w.parent(ev.parent, ev.root)
	ev.runFacets(w)
	w.extractionError(ev.problems, ev.suppliedRun["extractionError"])
	e.clientRunFacets(w, ev.suppliedRun)
	w.suppliedFacets(runFacets, ev.suppliedRun, func(name string) bool { return ownRunFacets[name] })
	w.end()
	w.end()

	w.object("job")
	w.text("namespace", ev.self.namespace)
	w.text("name", ev.self.name)
	w.object("facets")
	w.raw(ev.self.jobType)
	ev.jobFacets(w)
	if ev.suppliedJob["sourceCodeLocation"] == nil {
		w.raw(e.locationFacet)
	}
	w.end()
	w.end()

	e.datasets(w, ev.inputs, ev.outputs)
	w.end()
}

// ownRunFacets are those that an extractor cannot replace, or that are merged
// with an extractor's.
var ownRunFacets = map[string]bool{
	"airflow": true, "extractionError": true, "nominalTime": true, "parent": true, "processing_engine": true, "tags": true,
}

func (e *Encoder) queryEvent(report *lineage.Report, index int, try, root *identity) event {
	query := &report.Lineage.Queries[index]
	number := strconv.Itoa(index + 1)
	return event{
		at: report.Time,
		self: &identity{
			runID:     staticID(report.Run.Instant(), try.runID, "query", number),
			namespace: e.Namespace, name: try.name + "." + e.QueryJobName + "." + number, jobType: queryJobType,
		},
		parent: try, root: root,
		runFacets: func(w *writer) {
			if query.ExternalID != "" && query.Namespace != "" {
				w.facet(runFacets, "externalQuery")
				w.text("externalQueryId", query.ExternalID)
				w.text("source", query.Namespace)
				w.end()
			}
		},
		jobFacets: func(w *writer) {
			w.sql(query.SQL, query.Dialect)
			w.tags(jobFacets, e.Client.jobTags(nil))
		},
		problems: query.Problems, inputs: query.Inputs, outputs: query.Outputs,
	}
}
