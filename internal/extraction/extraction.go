// Package extraction fills the Lineage of reports.
//
// Workers compute it, and know only what a job tells them. A worker's answer
// also says which connections and tables it looked for; the parent, which holds
// the credentials, looks those up and asks again if it has learnt anything.
// Whatever goes wrong with one try becomes a Problem of that try alone.
package extraction

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/extractors/plugins"
	"github.com/ol-agent/ol-agent/internal/catalog"
	"github.com/ol-agent/ol-agent/internal/pool"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	// maxRounds allows for a connection that leads to another, and then to tables.
	maxRounds = 5
	// rememberedTasks is how many tasks' last needs are kept.
	rememberedTasks = 20_000
)

// Connections finds the coordinates of Airflow's connections.
type Connections interface {
	Get(ctx context.Context, id string) (lineage.Connection, error)
}

// Options configure an Extractor. Only Connections is required.
type Options struct {
	Connections Connections
	// Pool's Args must lead to Serve. Without Args, all runs in this process.
	Pool pool.Options
	// Catalog is closed with the Extractor.
	Catalog *catalog.Catalog
	// Aliases maps a class, by short or full name, to one with a built-in extractor.
	Aliases map[string]string
	// Arguments holds, by job name or class, arguments that Airflow does not store.
	Arguments map[string]map[string]json.RawMessage
	// Namespaces maps the namespace of a dataset to the one to report instead.
	Namespaces map[string]string
}

// Extractor is safe for concurrent use.
type Extractor struct {
	options   Options
	pool      *pool.Pool[job, packed]
	plugins   []*plugins.Plugin
	lastNeeds *lru.Cache[taskKey, needs]
}

// New starts no worker yet.
func New(options Options) (*Extractor, error) {
	for class, builtIn := range options.Aliases {
		if !extractors.IsBuiltIn(builtIn) {
			return nil, fmt.Errorf("%s is mapped to %q, which has no built-in extractor; docs/operators.md lists them", class, builtIn)
		}
	}
	lastNeeds, err := lru.New[taskKey, needs](rememberedTasks)
	return &Extractor{options: options, pool: pool.New[job, packed](options.Pool), lastNeeds: lastNeeds}, err
}

// AddPlugin hands a plugin over, before the first Extract. Earlier ones take precedence.
func (e *Extractor) AddPlugin(plugin *plugins.Plugin) { e.plugins = append(e.plugins, plugin) }

// Close stops the workers and the plugins, and logs out of the warehouses.
func (e *Extractor) Close() {
	e.pool.Close()
	e.options.Catalog.Close()
	for _, plugin := range e.plugins {
		plugin.Close()
	}
}

// item is a job with the reports that share its answer.
type item struct {
	job     job
	answer  answer
	reports []*lineage.Report
	// described says that the catalog has been told of the job's DDL.
	described bool
	// problems and notes are the parent's own.
	problems []lineage.Problem
	notes    []string
}

func (it *item) latest() *lineage.Report { return it.reports[len(it.reports)-1] }

func (it *item) taskKey() taskKey { return taskKey{it.latest().Run.DAGID, it.latest().Try.TaskID} }

func (it *item) addProblem(problem lineage.Problem) {
	if !slices.Contains(it.problems, problem) {
		it.problems = append(it.problems, problem)
	}
}

// Extract sets the Lineage of each report of a try. It fails only when ctx ends.
func (e *Extractor) Extract(ctx context.Context, reports []*lineage.Report) error {
	l := &lookups{Extractor: e, ctx: ctx, connections: map[string]connectionFact{}}
	tries := slices.DeleteFunc(slices.Clone(reports), func(report *lineage.Report) bool { return report.Try == nil })
	calls := l.askPlugins(tries)
	items := e.plan(tries, calls)
	for _, it := range items {
		l.foresee(it)
	}
	for round, pending := 1, items; len(pending) > 0; round++ {
		if err := e.run(ctx, pending); err != nil {
			return err
		}
		if round == maxRounds {
			break
		}
		pending = l.supply(pending)
	}
	for _, it := range items {
		e.deliver(it)
	}
	for _, call := range calls {
		call.finish()
	}
	for _, report := range tries {
		e.addRuntime(report)
	}
	return ctx.Err()
}

// plan makes the jobs. A try's start and end share one if their evidence is equal.
func (e *Extractor) plan(tries []*lineage.Report, calls []*pluginCall) []*item {
	type tryKey struct {
		run int64
		dag string
		try lineage.TryKey
	}
	handled := map[*lineage.Report]*pluginCall{}
	for _, call := range calls {
		if call.handles {
			handled[call.report] = call
		}
	}
	items := make([]*item, 0, len(tries))
	byTry := make(map[tryKey]*item, len(tries))
	for _, report := range tries {
		report.Lineage = lineage.Lineage{}
		call := handled[report]
		if !report.Controls.ExtractOperatorMetadata || call != nil && call.err != nil {
			continue
		}
		j := e.newJob(report)
		if call != nil {
			call.replace(&j)
		}
		key := tryKey{report.Run.Key, report.Run.DAGID, report.Try.TryKey}
		if it := byTry[key]; it != nil && it.job.sameAs(&j) {
			it.reports = append(it.reports, report)
			continue
		}
		it := &item{job: j, reports: []*lineage.Report{report}}
		byTry[key] = it
		items = append(items, it)
	}
	return items
}

func (e *Extractor) run(ctx context.Context, items []*item) error {
	sent, jobs := make([]*item, 0, len(items)), make([]job, 0, len(items))
	for _, it := range items {
		if e.options.Pool.Args == nil || it.job.isPlain() {
			it.answer = work(it.job)
		} else {
			sent, jobs = append(sent, it), append(jobs, it.job)
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	results, err := e.pool.Run(ctx, jobs)
	for i, result := range results {
		sent[i].answer = result.Value.unpack()
		if result.Err != nil {
			sent[i].addProblem(workerProblem(result.Err))
		}
	}
	return err
}

func workerProblem(err error) lineage.Problem {
	problem := lineage.Problem{Kind: lineage.WorkerCrashed, Message: "extraction " + err.Error()}
	if errors.Is(err, pool.ErrTimeout) {
		problem.Kind = lineage.TimedOut
	} else if errors.Is(err, pool.ErrMemory) {
		problem.Kind = lineage.TooLarge
	}
	return problem
}
