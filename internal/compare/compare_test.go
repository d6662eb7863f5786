package compare

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	provider = "https://github.com/apache/airflow/tree/providers-openlineage/2.21.2"
	agent    = "https://github.com/ol-agent/ol-agent/tree/v1"
)

// event is a task's. Facets go in its run, and rest beside its run and job.
func event(kind, id, facets, rest string) string {
	return fmt.Sprintf(`{"eventTime":"t","producer":"PRODUCER","eventType":%q,"run":{"runId":%q,"facets":{%s}},"job":{"namespace":"n","name":"d.t"}%s}`+"\n",
		kind, id, facets, rest)
}

func file(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "events.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, producer, text string) *Runs {
	t.Helper()
	runs, err := ReadPath(file(t, strings.ReplaceAll(text, "PRODUCER", producer)))
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func describe(result Result) string {
	var lines []string
	for _, d := range result.Differences {
		lines = append(lines, fmt.Sprintf("%s %s: %s | %s", d.Kind, d.Field, d.A, d.B))
	}
	return strings.Join(lines, "; ")
}

func output(facets string) string {
	return `,"outputs":[{"namespace":"db","name":"out","facets":{` + facets + `}}]`
}

func column(from string) string {
	return output(`"columnLineage":{"fields":{"c":{"inputFields":[{"namespace":"db","name":"in","field":"` + from + `"}]}}}`)
}

func TestDifferences(t *testing.T) {
	start, end := event("START", "1", "", ""), event("COMPLETE", "1", "", "")
	withFacet := func(facets string) string { return event("START", "1", facets, "") }
	query := func(id, name string) string {
		return strings.Replace(event("START", id, `"parent":{"run":{"runId":"1"}}`, ""), `"d.t"`, `"d.t.`+name+`.1","facets":{"jobType":{"jobType":"QUERY"}}`, 1)
	}
	for name, c := range map[string]struct{ a, b, want string }{
		"order and repeats": {start + end, end + start + start + end, ""},
		"missing run":       {start + event("START", "2", "", ""), start, "run run: START | "},
		"missing start":     {end, start + end, "state start:  | START"},
		"left open":         {start + end, start, "state end: COMPLETE | "},
		"corrected":         {start + end, start + end + event("FAIL", "1", "", ""), "state end: COMPLETE | FAIL"},
		"parent":            {withFacet(`"parent":{"run":{"runId":"p"}}`), withFacet(`"parent":{"run":{"runId":"q"}}`), `parent run.parent.run.runId: "p" | "q"`},
		"dataset":           {event("START", "1", "", output("")), start, "dataset output: db out | "},
		"datasets add up":   {event("START", "1", "", output("")) + end, start + event("COMPLETE", "1", "", output("")), ""},
		"column": {
			event("START", "1", "", column("x")), event("START", "1", "", column("y")),
			"column columnLineage.fields: c <- db in.x | ; column columnLineage.fields:  | c <- db in.y",
		},
		"facet":         {withFacet(`"f":{"a":1,"b":2}`), start, "facet run.f: a=1 b=2 | "},
		"type":          {withFacet(`"f":{"a":1}`), withFacet(`"f":{"a":"1"}`), `facet run.f.a: 1 | "1"`},
		"large numbers": {withFacet(`"f":{"a":9007199254740993}`), withFacet(`"f":{"a":9007199254740992}`), `facet run.f.a: 9007199254740993 | 9007199254740992`},
		"named items":   {withFacet(`"f":{"l":[{"name":"x"},{"name":"y"}]}`), withFacet(`"f":{"l":[{"name":"y"}]}`), `facet run.f.l[x].name: "x" | `},
		"spellings": {
			withFacet(`"f":{"_producer":"a","n":1.0,"e":[],"z":null,"at":"2026-01-01T01:00:00+01:00","upstream_task_ids":"['b', 'a']"}`),
			withFacet(`"f":{"_producer":"b","n":1,"at":"2026-01-01T00:00:00Z","upstream_task_ids":"['a', 'b']"}`), "",
		},
		"queries match by parent": {query("7", "query"), query("8", "query"), ""},
		"renamed queries":         {query("7", "hll_query"), query("8", "query"), "job job.name: d.t.hll_query.1 | d.t.query.1"},
	} {
		if got := describe(Compare(read(t, provider, c.a), read(t, provider, c.b), Database)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	start, end := event("START", "a", "", ""), event("COMPLETE", "a", "", "")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(start + end)
	folder := filepath.Dir(file(t, start))
	if err := os.WriteFile(filepath.Join(folder, "later.json"), []byte(end), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, path := range map[string]string{
		"BOM, CRLF and blank lines": file(t, "\ufeff"+strings.ReplaceAll(start+"\n"+end, "\n", "\r\n")),
		"UTF-16":                    file(t, wide),
		"indented array":            file(t, strings.ReplaceAll("["+start+","+end+"]", ",", ",\n  ")),
		"upper-case ids":            file(t, start+event("COMPLETE", "A", "", "")),
		"with a dataset event":      file(t, start+`{"eventTime":"t","dataset":{}}`+end),
		"folder":                    folder,
	} {
		runs, err := ReadPath(path)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if result := Compare(runs, read(t, provider, start+end), Database); result.Matched != 1 || describe(result) != "" {
			t.Errorf("%s: %s", name, describe(result))
		}
	}
	for text, want := range map[string]string{
		start + end[:40]:  "event 2 is cut short",
		start + "INFO hi": "event 2 is not JSON",
		`{"level":"x"}`:   "event 1 is no OpenLineage event",
	} {
		if _, err := ReadPath(file(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDetailsShowWhereLongValuesDiffer(t *testing.T) {
	var out strings.Builder
	long := strings.Repeat("é", 1000)
	WriteDetails(&out, []Difference{{Job: "d\x1b[2J", A: long + "left" + long, B: long + "right" + long}})
	if text := out.String(); !strings.Contains(text, "left") || !strings.Contains(text, "right") || len(text) > 1000 || strings.Contains(text, "\x1b") {
		t.Error(text)
	}
}
