package facets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// longTexts are shortened before any facet is dropped.
var longTexts = []string{
	"job.facets.sourceCode.sourceCode", "job.facets.sql.query", "job.facets.documentation.description",
	"run.facets.errorMessage.stackTrace", "run.facets.errorMessage.message",
}

const (
	// shortestText is what a shortened text keeps at least, in bytes.
	shortestText = 1024
	cutMark      = "\n[cut by ol-agent]"
	// noteBytes is room for the extractionError that says what was lost.
	noteBytes = 1024
	// namedLosses bounds the names in that note, and nameBytes each of them.
	namedLosses, nameBytes = 8, 48
)

// shrink makes an event fit the limit: it shortens the long texts, then drops
// facets, the largest first and column lineage after other large ones. Its extractionError says
// so. Datasets, the parent and the job type always stay, so an event of very many
// datasets can remain too large.
func shrink(body []byte, limit int) []byte {
	event := string(body)
	excess := len(event) - limit + noteBytes
	var lost []string

	edits := shortenTexts(event, excess)
	for _, e := range edits {
		excess -= e.saves()
		lost = append(lost, e.what)
	}
	event = apply(event, edits)

	edits = nil
	for _, e := range droppableFacets(event) {
		if excess <= 0 {
			break
		}
		excess -= e.saves()
		edits, lost = append(edits, e), append(lost, e.what)
	}
	if len(lost) == 0 {
		return body
	}
	return withNote(apply(event, edits), lost, limit)
}

// edit replaces a span of an event.
type edit struct {
	start, end int
	text, what string
}

func (e edit) saves() int { return e.end - e.start - len(e.text) }

// apply also removes the commas that an edit leaves without a member.
func apply(event string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	out := make([]byte, 0, len(event))
	next := 0
	for _, e := range edits {
		out = append(append(out, event[next:e.start]...), e.text...)
		next = e.end
		if e.text != "" {
			continue
		}
		if event[next] == ',' {
			next++
		} else if out[len(out)-1] == ',' {
			out = out[:len(out)-1]
		}
	}
	return string(append(out, event[next:]...))
}

// shortenTexts cuts the longest texts to one length, as little as saves excess.
func shortenTexts(event string, excess int) []edit {
	texts := gjson.GetMany(event, longTexts...)
	// Lengths are those in JSON, where escapes make a text longer.
	saved := func(length int) (total int) {
		for _, text := range texts {
			total += max(0, len(text.Raw)-length)
		}
		return total
	}
	length := len(event)
	for step := length; step > 0; step /= 2 {
		for length-step >= shortestText && saved(length-step+1) < excess {
			length -= step
		}
	}
	var edits []edit
	for i, text := range texts {
		if len(text.Raw) <= length {
			continue
		}
		quoted, keep := text.Raw, len(text.Str)
		for len(quoted) > length {
			keep = min(keep-1, keep*length/len(quoted))
			quoted = string(render(func(w *writer) { w.quote(truncate(text.Str, keep) + cutMark) }))
		}
		what := "the end of " + strings.Split(longTexts[i], ".")[2]
		edits = append(edits, edit{text.Index, text.Index + len(text.Raw), quoted, what})
	}
	return edits
}

// droppableFacets lists an event's facets in the order in which they may go.
func droppableFacets(event string) []edit {
	var edits []edit
	add := func(facets gjson.Result) {
		for name, facet := range facets.ForEach {
			if name.Str != "parent" && name.Str != "jobType" {
				edits = append(edits, edit{start: name.Index, end: facet.Index + len(facet.Raw), what: name.Str})
			}
		}
	}
	add(gjson.Get(event, "run.facets"))
	add(gjson.Get(event, "job.facets"))
	for _, side := range []string{"input", "output"} {
		for _, dataset := range gjson.Get(event, side+"s").ForEach {
			add(dataset.Get("facets"))
			add(dataset.Get(side + "Facets"))
		}
	}
	// Small facets would go for nothing if column lineage has to go anyway.
	rank := func(e edit) int {
		switch {
		case e.saves() < shortestText:
			return 2
		case e.what == "columnLineage":
			return 1
		}
		return 0
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(rank(a)-rank(b), b.saves()-a.saves()) })
	return edits
}

func withNote(event string, lost []string, limit int) []byte {
	for i := range lost {
		lost[i] = truncate(lost[i], nameBytes)
	}
	slices.Sort(lost)
	if lost = slices.Compact(lost); len(lost) > namedLosses {
		lost = append(lost[:namedLosses], "other facets")
	}
	problem := lineage.Problem{
		Kind:    lineage.TooLarge,
		Message: fmt.Sprintf("the event was over [ol_agent] max_event_bytes (%d), so it lacks: %s", limit, strings.Join(lost, ", ")),
	}
	facets := gjson.Get(event, "run.facets")
	w := writer{b: []byte(event[:facets.Index+1])}
	for name, facet := range facets.ForEach {
		if name.Str != "extractionError" {
			w.key(name.Str)
			w.literal(facet.Raw)
		}
	}
	w.extractionError([]lineage.Problem{problem}, []byte(facets.Get("extractionError").Raw))
	return append(w.b, event[facets.Index+len(facets.Raw)-1:]...)
}
