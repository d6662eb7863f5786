package web

import (
	"context"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ol-agent/ol-agent/internal/coverage"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	indexLife = 2 * time.Minute
	// A busy Airflow would otherwise have every click pay for a new atlas.
	atlasLife = 2 * time.Second
)

type job struct{ dag, task string }

// index follows the state's latest reports for as long as somebody asks for it.
type index struct {
	life time.Duration

	mutex    sync.Mutex
	expiry   *time.Timer
	sequence int64
	// jobs holds nil for a DAG's own run.
	jobs  map[job]*coverage.Task
	atlas *atlas
}

// atlas is the index at one moment. It never changes.
type atlas struct {
	coverage.Summary
	madeAt time.Time
	// tasks and datasets are sorted by name.
	tasks    []*coverage.Task
	datasets []*dataset
	byID     map[lineage.DatasetID]*dataset
}

type dataset struct {
	lineage.DatasetID
	Writers, Readers []*coverage.Task
	// text is what a search looks through.
	text string
}

func (x *index) current(ctx context.Context, store *state.Store) (*atlas, error) {
	if store == nil {
		return newAtlas(nil), nil
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if x.expiry != nil {
		x.expiry.Stop()
	}
	defer func() { x.expiry = time.AfterFunc(x.life, x.drop) }()
	if x.atlas != nil && time.Since(x.atlas.madeAt) < atlasLife {
		return x.atlas, nil
	}
	if err := x.catchUp(ctx, store); err != nil {
		return nil, err
	}
	if count, err := store.CountLatest(ctx); err != nil {
		return nil, err
	} else if count < len(x.jobs) {
		x.forget()
		if err := x.catchUp(ctx, store); err != nil {
			return nil, err
		}
	}
	if x.atlas == nil {
		x.atlas = newAtlas(slices.DeleteFunc(slices.Collect(maps.Values(x.jobs)), func(task *coverage.Task) bool { return task == nil }))
	}
	return x.atlas, nil
}

func (x *index) catchUp(ctx context.Context, store *state.Store) error {
	if x.jobs == nil {
		x.jobs = map[job]*coverage.Task{}
	}
	return store.LatestSince(ctx, x.sequence, func(latest state.Latest) error {
		x.sequence, x.atlas = latest.Sequence, nil
		if latest.Report.Try == nil {
			x.jobs[job{dag: latest.Report.Run.DAGID}] = nil
			return nil
		}
		task := coverage.Explain(latest)
		task.SQL, task.Notes = nil, nil
		x.jobs[job{task.DAG, task.ID}] = task
		return nil
	})
}

func (x *index) forget() { x.sequence, x.jobs, x.atlas = 0, nil, nil }

func (x *index) drop() {
	x.mutex.Lock()
	x.forget()
	x.mutex.Unlock()
	debug.FreeOSMemory()
}

func newAtlas(tasks []*coverage.Task) *atlas {
	a := &atlas{Summary: coverage.Summarize(tasks), tasks: tasks, byID: map[lineage.DatasetID]*dataset{}}
	named := func(id lineage.DatasetID) *dataset {
		if a.byID[id] == nil {
			a.byID[id] = &dataset{DatasetID: id, text: strings.ToLower(id.Namespace + "/" + strings.TrimPrefix(id.Name, "/"))}
			a.datasets = append(a.datasets, a.byID[id])
		}
		return a.byID[id]
	}
	for _, task := range tasks {
		for _, id := range task.Inputs {
			read := named(id)
			read.Readers = append(read.Readers, task)
		}
		for _, id := range task.Outputs {
			written := named(id)
			written.Writers = append(written.Writers, task)
		}
	}
	slices.SortFunc(a.datasets, func(a, b *dataset) int { return coverage.CompareDatasets(a.DatasetID, b.DatasetID) })
	a.madeAt = time.Now()
	return a
}

// search finds the datasets that hold every word. A table of that very name
// comes first, and then those that most tasks use.
func (a *atlas) search(query string) []*dataset {
	words := strings.Fields(strings.ToLower(query))
	var exact, others []*dataset
	for _, d := range a.datasets {
		switch {
		case !holdsAll(d.text, words):
		case len(words) == 1 && (strings.HasSuffix(d.text, "."+words[0]) || strings.HasSuffix(d.text, "/"+words[0])):
			exact = append(exact, d)
		default:
			others = append(others, d)
		}
	}
	slices.SortStableFunc(others, func(a, b *dataset) int { return len(b.Writers) + len(b.Readers) - len(a.Writers) - len(a.Readers) })
	return append(exact, others...)
}

func holdsAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
