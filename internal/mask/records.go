package mask

import (
	"encoding/json"
	"reflect"

	"github.com/ol-agent/ol-agent/lineage"
)

// DAG masks a DAG in place, and learns the secrets among its params and
// arguments. Its ids, which Airflow's rows refer to, stay as they are.
func (m *Masker) DAG(dag *lineage.DAG) {
	m.record(lasting, func(w *walker) {
		w.set(&dag.Description, plainKey)
		w.set(&dag.DocMD, plainKey)
		for i := range dag.Tags {
			w.set(&dag.Tags[i], nameKey)
		}
		w.arguments(dag.Attributes)
		for _, group := range dag.Groups {
			w.set(&group.Label, nameKey)
			w.set(&group.Tooltip, plainKey)
			w.labels(group.Edges)
		}
		for _, task := range dag.Tasks {
			w.labels(task.Edges)
			w.arguments(task.Fields)
			w.arguments(task.Attributes)
			for _, arguments := range task.Expanded {
				w.arguments(arguments)
			}
			w.iolets(task.Inlets)
			w.iolets(task.Outlets)
		}
	})
}

// Run masks a DAG run in place, and learns the secrets of its conf.
func (m *Masker) Run(run *lineage.DAGRun) {
	m.record(passing, func(w *walker) { w.run(run) })
}

// Evidence masks a try's evidence in place. Call DAG and Run first: a template
// may have put their secrets where nothing else gives them away.
func (m *Masker) Evidence(evidence *lineage.Evidence) {
	m.record(passing, func(w *walker) {
		for name, field := range evidence.Fields {
			if w.json(&field.Value, w.argumentPlace(name)) {
				evidence.Fields[name] = field
			}
		}
		evidence.CallableSource = w.scan(evidence.CallableSource, pythonCode, nil)
		w.events(evidence.OutletEvents)
		w.anything(reflect.ValueOf(evidence.Runtime), place{})
		for i := range evidence.Problems {
			w.set(&evidence.Problems[i].Message, plainKey)
			w.set(&evidence.Problems[i].Subject, nameKey)
		}
	})
}

// record walks again if it learnt a secret, which an earlier value may hold too.
func (m *Masker) record(learning lifetime, walk func(*walker)) {
	w := walker{Masker: m, learning: learning}
	if walk(&w); w.learnt {
		walk(&w)
	}
}

func (w *walker) set(text *string, kind keyKind) {
	if masked := w.text(*text, place{kind: kind}); masked != *text {
		*text = masked
	}
}

func (w *walker) argumentPlace(name string) place {
	p := w.placeOf(name, place{})
	p.bound = p.bound || isOneOf(name, "parameters", "rows")
	return p
}

func (w *walker) arguments(arguments map[string]json.RawMessage) {
	for name, value := range arguments {
		if w.json(&value, w.argumentPlace(name)) {
			arguments[name] = value
		}
	}
}

func (w *walker) labels(edges lineage.Edges) {
	for _, labels := range []map[string]string{edges.Tasks, edges.Groups} {
		for target, label := range labels {
			labels[target] = w.text(label, place{})
		}
	}
}

func (w *walker) iolets(iolets []lineage.Iolet) {
	for i := range iolets {
		iolet := &iolets[i]
		w.set(&iolet.Name, nameKey)
		w.set(&iolet.URI, nameKey)
		w.json(&iolet.Extra, place{})
		w.json(&iolet.Fields, place{})
	}
}

func (w *walker) run(run *lineage.DAGRun) {
	if run == nil {
		return
	}
	w.json(&run.Conf, place{})
	w.set(&run.Note, plainKey)
	w.set(&run.PartitionKey, nameKey)
	if run.TriggeredFrom != nil {
		w.run(run.TriggeredFrom.Run)
	}
	w.events(run.ConsumedEvents)
}

func (w *walker) events(events []lineage.AssetEvent) {
	for i := range events {
		event := &events[i]
		w.set(&event.Name, nameKey)
		w.set(&event.URI, nameKey)
		w.set(&event.PartitionKey, nameKey)
		w.json(&event.AssetExtra, place{})
		w.json(&event.Extra, place{})
		if event.Source != nil {
			w.run(event.Source.Run)
		}
	}
}

// anything masks every string and document under v by the name of its field,
// so that a field added to a runtime record is masked without a change here.
func (w *walker) anything(v reflect.Value, p place) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			w.anything(v.Elem(), p)
		}
	case reflect.String:
		// A named string type is a constant of ours.
		if text, ok := v.Addr().Interface().(*string); ok {
			*text = w.text(*text, p)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() && !field.IsZero() {
				w.anything(field, w.argumentPlace(v.Type().Field(i).Name))
			}
		}
	case reflect.Slice:
		if document, ok := v.Addr().Interface().(*json.RawMessage); ok {
			w.json(document, p)
			return
		}
		for i := range v.Len() {
			w.anything(v.Index(i), p)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			item := reflect.New(value.Type()).Elem()
			item.Set(value)
			w.anything(item, w.argumentPlace(key.String()))
			v.SetMapIndex(key, item)
		}
	default:
	}
}
