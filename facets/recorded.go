package facets

import (
	"github.com/ol-agent/ol-agent/lineage"
)

// emitRecorded encodes an event that a task's own code made. It keeps its
// facets, and gets what the provider's client would add.
func (e *Encoder) emitRecorded(messages []lineage.Message, ev *lineage.Event, root *identity) []lineage.Message {
	if e.Client.Drops != nil && e.Client.Drops(ev.Job) {
		return messages
	}
	body := render(func(w *writer) {
		w.begin()
		w.eventHead(ev.Type, ev.Time)
		w.object("run")
		w.text("runId", ev.RunID)
		w.object("facets")
		e.clientRunFacets(w, ev.RunFacets)
		w.suppliedFacets(runFacets, ev.RunFacets, func(name string) bool { return name == "tags" })
		w.end()
		w.end()
		w.object("job")
		w.text("namespace", ev.Namespace)
		w.text("name", ev.Job)
		w.object("facets")
		if ev.JobFacets["tags"] == nil {
			w.tags(jobFacets, e.Client.jobTags(nil))
		}
		w.suppliedFacets(jobFacets, ev.JobFacets, func(string) bool { return false })
		w.end()
		w.end()
		e.datasets(w, ev.Inputs, ev.Outputs)
		w.end()
	})
	message := lineage.Message{Job: ev.Job, Key: root.partitionKey(), Body: e.capped(body)}
	if !ev.Own && (ev.Type == lineage.Start || ev.Type == lineage.Complete || ev.Type == lineage.Fail) {
		message.Run, message.Event = ev.RunID, ev.Type
	}
	return append(messages, message)
}
