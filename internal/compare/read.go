// Package compare finds the differences between two sets of OpenLineage events.
// It compares runs as a backend holds them, once all their events have arrived,
// so the order of events and repeated deliveries make no difference.
package compare

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Run is what the events of one run add up to.
type Run struct {
	ID, Namespace, Job string
	Started            bool
	// State is the type of the last terminal event, or else START.
	State string
	// ends lists the types of all terminal events.
	ends []string
	// endedAt is the time of the last.
	endedAt time.Time
	// facets holds the newest of each facet, under "run.NAME" or "job.NAME".
	facets map[string]string
	// datasets holds the facets of each input and output.
	datasets map[dataset]map[string]string
}

// dataset is an "input" or an "output". Its name joins the namespace and the name.
type dataset struct{ side, name string }

// datasetName keeps apart two datasets that differ only in where the namespace ends.
func datasetName(of gjson.Result) string { return of.Get("namespace").Str + " " + of.Get("name").Str }

// Facet returns a member of a facet, given as "run.parent" and "job.name".
func (r *Run) Facet(name, path string) gjson.Result { return gjson.Get(r.facets[name], path) }

// Runs holds the runs of one file.
type Runs struct {
	Events   int
	Producer string
	byID     map[string]*Run
}

// Len is the number of runs.
func (r *Runs) Len() int { return len(r.byID) }

// ReadPath reads a file of events, or every file of a folder in order of name,
// which is how the client's file transport writes them without "append".
func ReadPath(path string) (*Runs, error) {
	runs := &Runs{byID: map[string]*Run{}}
	entries, err := os.ReadDir(path)
	if err != nil {
		return runs, runs.readFile(path)
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			if err := runs.readFile(filepath.Join(path, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return runs, nil
}

// readFile takes JSON values one after another. Each is an event or an array of them.
func (r *Runs) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text := transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	decoder := json.NewDecoder(bufio.NewReaderSize(text, 1<<16))
	for number := 1; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%s: event %d is cut short; if the file is still being written, compare a copy", path, number)
		} else if err != nil {
			return fmt.Errorf("%s: event %d is not JSON: %w", path, number, err)
		}
		events := []gjson.Result{gjson.ParseBytes(value)}
		if bytes.HasPrefix(value, []byte("[")) {
			events = events[0].Array()
		}
		for _, event := range events {
			if err := r.add(event.Map()); err != nil {
				return fmt.Errorf("%s: event %d %w", path, number, err)
			}
			number++
		}
	}
}

func (r *Runs) add(event map[string]gjson.Result) error {
	if !event["eventTime"].Exists() {
		return errors.New("is no OpenLineage event: it lacks eventTime")
	}
	runPart, job := event["run"].Map(), event["job"].Map()
	id := strings.ToLower(runPart["runId"].Str)
	if id == "" {
		return nil // An event of a job or a dataset alone.
	}
	r.Events++
	if r.Producer == "" {
		r.Producer = event["producer"].Str
	}
	run := r.byID[id]
	if run == nil {
		run = &Run{
			ID: strings.Clone(id), Namespace: strings.Clone(job["namespace"].Str), Job: strings.Clone(job["name"].Str),
			State: "START", facets: map[string]string{}, datasets: map[dataset]map[string]string{},
		}
		r.byID[run.ID] = run
	}
	// A START that arrives late does not undo what the end said.
	replaces := run.State == "START"
	switch kind := event["eventType"].Str; kind {
	case "START":
		run.Started = true
	case "COMPLETE", "FAIL", "ABORT":
		run.State, replaces = strings.Clone(kind), true
		run.ends, run.endedAt = append(run.ends, run.State), event["eventTime"].Time()
	}
	addFacets(run.facets, "run.", runPart["facets"], replaces)
	addFacets(run.facets, "job.", job["facets"], replaces)
	for _, side := range []string{"input", "output"} {
		for _, entry := range event[side+"s"].Array() {
			members := entry.Map()
			key := dataset{side, datasetName(entry)}
			if run.datasets[key] == nil {
				run.datasets[key] = map[string]string{}
			}
			addFacets(run.datasets[key], "", members["facets"], replaces)
			addFacets(run.datasets[key], "", members[side+"Facets"], replaces)
		}
	}
	return nil
}

// addFacets copies each facet, so that the rest of its event can be freed.
func addFacets(to map[string]string, prefix string, facets gjson.Result, replace bool) {
	for name, facet := range facets.Map() {
		if name = prefix + name; replace || to[name] == "" {
			to[strings.Clone(name)] = strings.Clone(facet.Raw)
		}
	}
}
