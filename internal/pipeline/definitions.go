package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/policy"
)

const (
	// cachedTasks bounds the cache, whose memory goes with the number of tasks.
	cachedTasks = 20_000
	// definitionLife is how soon a cached DAG is masked with secrets learnt since.
	definitionLife = 5 * time.Minute
	// clockSlack allows for a difference between Airflow's clock and the agent's.
	clockSlack = 15 * time.Minute
)

// definitions caches parsed and masked DAGs for as long as their hash holds.
type definitions struct {
	*Pipeline
	mutex sync.Mutex
	cache *simplelru.LRU[airflow.DAGRef, *definition]
	tasks int
}

type definition struct {
	version  airflow.Version
	loadedAt time.Time
	// whole has only an ID if the DAG is unreadable, and problem then says why.
	whole   *lineage.DAG
	problem string
	// header is the DAG without its tasks.
	header *lineage.DAG

	mutex  sync.Mutex
	ruling *ruling
	code   code
}

// ruling is what one policy makes of a DAG.
type ruling struct {
	policy   *policy.Policy
	controls lineage.Controls
	// outline is the DAG for its runs' own reports: tasks without their arguments.
	outline *lineage.DAG
	muted   map[string]bool
	tasks   map[string]ruledTask
}

type ruledTask struct {
	task     *lineage.Task
	controls lineage.Controls
}

type code struct {
	text             string
	storedAt, readAt time.Time
	functions        map[string]string
}

func newDefinitions(p *Pipeline) *definitions {
	d := &definitions{Pipeline: p}
	d.cache, _ = simplelru.NewLRU(cachedTasks, func(_ airflow.DAGRef, gone *definition) { d.tasks -= len(gone.whole.Tasks) })
	return d
}

// load returns a definition for every reference.
func (d *definitions) load(ctx context.Context, wanted map[airflow.DAGRef]*definition) error {
	versions, err := d.Source.Versions(ctx, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return err
	}
	for ref := range wanted {
		version, stored := versions[ref]
		d.mutex.Lock()
		known, cached := d.cache.Get(ref)
		d.mutex.Unlock()
		// A DAG that has been deleted is best described by its last definition.
		if cached && (!stored || known.version == version && time.Since(known.loadedAt) < definitionLife) {
			wanted[ref] = known
			continue
		}
		if wanted[ref], err = d.read(ctx, ref, version); err != nil {
			return err
		}
		d.remember(ref, wanted[ref])
	}
	return nil
}

func (d *definitions) read(ctx context.Context, ref airflow.DAGRef, version airflow.Version) (*definition, error) {
	found := &definition{version: version, loadedAt: time.Now(), whole: &lineage.DAG{ID: ref.DAGID}}
	if version.Hash == "" {
		found.problem = "Airflow no longer has the serialized DAG"
	} else if dag, err := d.Source.DAG(ctx, version); errors.Is(err, airflow.ErrUnreadable) {
		found.problem = d.Masker.Text(err.Error())
		d.Log.Warn().Str("dag", ref.DAGID).Err(err).Msg("its runs are reported without its definition")
	} else if err != nil {
		return nil, err
	} else {
		d.Secrets.LearnSecrets(ctx, dag)
		d.Masker.DAG(dag)
		found.whole = dag
	}
	header := *found.whole
	header.Tasks, header.Groups = nil, nil
	found.header = &header
	return found, nil
}

func (d *definitions) remember(ref airflow.DAGRef, found *definition) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.cache.Remove(ref)
	d.cache.Add(ref, found)
	for d.tasks += len(found.whole.Tasks); d.tasks > cachedTasks && d.cache.Len() > 1; {
		d.cache.RemoveOldest()
	}
}

// expire drops the definitions that were read before a time.
func (d *definitions) expire(before time.Time) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, ref := range d.cache.Keys() {
		if known, _ := d.cache.Peek(ref); known.loadedAt.Before(before) {
			d.cache.Remove(ref)
		}
	}
	if d.cache.Len() == 0 {
		d.policy.Load().Forget()
	}
}

func (d *definition) ruledBy(rules *policy.Policy) *ruling {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.ruling != nil && d.ruling.policy == rules {
		return d.ruling
	}
	outline := *d.whole
	outline.Tasks = make(map[string]*lineage.Task, len(d.whole.Tasks))
	r := &ruling{policy: rules, controls: rules.DAGRun(d.whole), outline: &outline, tasks: make(map[string]ruledTask, len(d.whole.Tasks))}
	for id, task := range d.whole.Tasks {
		controls := rules.Task(d.whole, task)
		r.tasks[id] = ruledTask{task: permitted(task, controls), controls: controls}
		bare := *task
		bare.Fields, bare.Expanded = nil, nil
		outline.Tasks[id] = &bare
		if !controls.Emit {
			if r.muted == nil {
				r.muted = map[string]bool{}
			}
			r.muted[id] = true
		}
	}
	d.ruling = r
	return r
}

// permitted is a task without what policy keeps from being stored.
func permitted(task *lineage.Task, controls lineage.Controls) *lineage.Task {
	if !controls.Emit {
		return &lineage.Task{ID: task.ID, Class: task.Class, Module: task.Module}
	}
	kept := *task
	// Each instance's own arguments are in its evidence.
	kept.Expanded = nil
	kept.Fields = maps.Clone(task.Fields)
	maps.DeleteFunc(kept.Fields, func(name string, _ json.RawMessage) bool { return !mayKeep(name, controls) })
	return &kept
}

func mayKeep(field string, controls lineage.Controls) bool {
	if field == "bash_command" && !controls.IncludeSourceCode {
		return false
	}
	// Ids of other DAGs and tasks belong to the airflow facet, which is always sent.
	return controls.ExtractOperatorMetadata || controls.IncludeFullTaskInfo || strings.HasSuffix(field, "_id") || strings.HasSuffix(field, "_ids")
}

// function returns the source of a Python function as it was when a try began,
// if Airflow still has that. Airflow replaces the file's text in place.
func (d *definition) function(ctx context.Context, source airflow.Source, name string, began, readSince time.Time) (string, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.code.readAt.Before(readSince) && d.code.readAt.Before(began.Add(clockSlack)) {
		text, storedAt, err := source.Code(ctx, d.version)
		if err != nil {
			return "", err
		}
		if text != d.code.text {
			d.code.functions = map[string]string{}
		}
		d.code.text, d.code.storedAt, d.code.readAt = text, storedAt, time.Now()
	}
	if d.code.text == "" || d.code.storedAt.After(began) {
		return "", nil
	}
	if _, known := d.code.functions[name]; !known {
		d.code.functions[name], _ = python.FunctionSource(d.code.text, name)
	}
	return d.code.functions[name], nil
}
