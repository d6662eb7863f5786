package datahub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/datahub/datahubtest"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

func runEvent(text string) lineage.Message {
	out := proposals{}
	out.upsert("urn:li:dataProcessInstance:1", "dataProcessInstanceRunEvent", object{"messageId": text})
	return out.messages[0]
}

// asSent rebuilds the message behind a proposal that a backend has.
func asSent(stored gjson.Result) string {
	value := stored.Get("aspect.json").Raw + stored.Get("aspect.value").Str
	return string(proposal{urn: stored.Get("entityUrn").Str, aspect: stored.Get("aspectName").Str, value: []byte(value)}.message("").Body)
}

func TestContract(t *testing.T) {
	t.Run("rest", func(t *testing.T) {
		hub := datahubtest.New(t)
		var stored []string
		transporttest.Contract(t, transporttest.Rig{
			Sender: connect(t, "datahub-rest", hub.URL, nil), Message: runEvent,
			Stored: func(int) []string {
				for _, request := range hub.Take() {
					for _, p := range gjson.Get(request.Body, "proposals").Array() {
						stored = append(stored, asSent(p))
					}
				}
				return stored
			},
			Break: func() func() {
				hub.Answer(transporttest.Reply(503, ""))
				return func() { hub.Mend(); hub.Take() }
			},
		})
	})
	t.Run("file", func(t *testing.T) {
		folder := t.TempDir()
		transporttest.Contract(t, transporttest.Rig{
			Sender: connect(t, "datahub-file", folder+"/out.json", nil), Message: runEvent,
			Stored: func(int) (stored []string) {
				for _, p := range readArray(t, folder+"/out.json") {
					stored = append(stored, asSent(p))
				}
				return stored
			},
			Break: func() func() {
				must(t, os.Rename(folder, folder+".away"))
				return func() { must(t, os.Rename(folder+".away", folder)) }
			},
		})
	})
}

func readArray(t *testing.T, path string) []gjson.Result {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	if !json.Valid(text) {
		t.Fatalf("not JSON: %s", text)
	}
	return gjson.ParseBytes(text).Array()
}

func TestAFileCutAnywhereKeepsItsWholeLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.json")
	sender := connect(t, "datahub-file", path, nil)
	after := func(before string, want transport.Outcome) {
		t.Helper()
		must(t, os.WriteFile(path, []byte(before), 0o600))
		transporttest.Expect(t, sender, []lineage.Message{runEvent("next")}, want)
	}
	const whole = "[\n{\"a\":[1],\"b\":\"x] \"}\n,{\"c\":[]}\n]"
	for cut := range len(whole) + 1 {
		after(whole[:cut], transport.Delivered)
		equal(t, len(readArray(t, path)), max(1, strings.Count(whole[:cut], "\n")))
	}
	after("[\r\n    {\r\n        \"a\": 1\r\n    }\r\n]\r\n", transport.Delivered)
	equal(t, len(readArray(t, path)), 2)
	for _, foreign := range []string{`[{"a":1}]`, "[\n{\"a\":1}]\n", "{}\n{}\n"} {
		after(foreign, transport.Hold)
	}
}

func run(t *testing.T, day int, change func(*lineage.Report)) []lineage.Message {
	start, end := newReport(lineage.Start, day), newReport(lineage.Complete, day)
	if change != nil {
		change(start)
		change(end)
	}
	return encode(t, newEncoder(), start, end)
}

// definitions leaves out the writes that belong to one run.
func definitions(writes []string) []string {
	return slices.DeleteFunc(writes, func(write string) bool {
		return strings.Contains(write, "dataProcessInstance") || strings.HasSuffix(write, " operation")
	})
}

func TestOnlyWhatIsNewIsSent(t *testing.T) {
	hub := datahubtest.New(t)
	sender := connect(t, "datahub-rest", hub.URL, nil)
	send := func(batch []lineage.Message) []string {
		transporttest.Expect(t, sender, batch, transport.Delivered)
		return definitions(hub.Writes())
	}
	first := send(slices.Concat(run(t, 0, nil), run(t, 1, nil)))
	equal(t, len(first), len(distinct(slices.Clone(first))))
	equal(t, send(run(t, 5, nil)), []string{})

	renamed := func(r *lineage.Report) { r.DAG.Description = "other" }
	equal(t, send(run(t, 3, renamed)), []string{}) // History, which must not overwrite the present.
	equal(t, send(run(t, 6, renamed)), []string{testFlow + " dataFlowInfo"})
	equal(t, send(run(t, 7, nil)), []string{testFlow + " dataFlowInfo"})

	sender.Forget()
	equal(t, send(run(t, 8, nil)), first)
}

func TestAnOutageIsNotHiddenByWhatNeedNotBeSent(t *testing.T) {
	hub := datahubtest.New(t)
	sender := connect(t, "datahub-rest", hub.URL, nil)
	known := run(t, 0, nil)[:1]
	transporttest.Expect(t, sender, known, transport.Delivered)
	hub.Answer(transporttest.Reply(500, "token-s3cret"))
	failed := transporttest.Expect(t, sender, []lineage.Message{runEvent("lost")}, transport.Retry)
	if strings.Contains(failed[0].Err.Error(), "s3cret") {
		t.Error(failed[0].Err)
	}
	// The delivery loop tries a message that has passed before, to tell an outage from a bad message.
	transporttest.Expect(t, sender, known, transport.Retry)
	hub.Mend()
	hub.Writes()
	transporttest.Expect(t, sender, run(t, 1, nil), transport.Delivered)
	equal(t, slices.Contains(hub.Writes(), testFlow+" status"), true)
}

func TestPeoplesOwnersAndTagsStayAndTheDAGsOwnCanLeave(t *testing.T) {
	hub, kept := datahubtest.New(t), memory{}
	const byHand = "/tags//urn:li:tag:by hand"
	hub.Edit(testJob, byHand, true)
	restartAndRun := func(day int, owners, tags []string) []string {
		sender := connect(t, "datahub-rest", hub.URL, nil)
		sender.Memory = kept
		transporttest.Expect(t, sender, run(t, day, func(r *lineage.Report) { r.DAG.Owners, r.DAG.Tags = owners, tags }), transport.Delivered)
		return hub.Members(testJob)
	}
	equal(t, restartAndRun(0, []string{"ana"}, []string{"a/b", "c"}),
		[]string{"/owners/urn:li:corpuser:ana/DEVELOPER//", "/tags//urn:li:tag:a~1b", byHand, "/tags//urn:li:tag:c"})
	hub.Edit(testJob, "/tags//urn:li:tag:c", false)
	equal(t, restartAndRun(1, []string{"bo"}, nil), []string{"/owners/urn:li:corpuser:bo/DEVELOPER//", byHand})
	hub.Edit(testJob, "/tags//urn:li:tag:c", true)
	equal(t, restartAndRun(2, nil, nil), []string{byHand, "/tags//urn:li:tag:c"})
}

func TestRequestsStayWithinTheServersLimits(t *testing.T) {
	hub := datahubtest.New(t)
	batch := slices.Concat(slices.Repeat([]lineage.Message{runEvent("small")}, 450), slices.Repeat([]lineage.Message{runEvent(strings.Repeat(`"`, 2<<20))}, 2))
	transporttest.Expect(t, connect(t, "datahub-rest", hub.URL, nil), batch, transport.Delivered)
	var counts []int64
	for _, request := range hub.Take() {
		counts = append(counts, gjson.Get(request.Body, "proposals.#").Int())
	}
	equal(t, counts, []int64{200, 200, 51, 1})
}

func TestOnlyTheRefusedProposalIsSetAside(t *testing.T) {
	out := proposals{}
	for _, tag := range []string{"a", "invalid", "b", "c"} {
		out.setRemoved("urn:li:tag:"+tag, false)
	}
	results := transporttest.Expect(t, connect(t, "datahub-rest", datahubtest.New(t).URL, nil), out.messages,
		transport.Delivered, transport.Reject, transport.Delivered, transport.Delivered)
	if !strings.HasSuffix(results[1].Err.Error(), "bad URN urn:li:tag:invalid") {
		t.Error(results[1].Err)
	}
}

func TestServerAddresses(t *testing.T) {
	for host, want := range map[string]string{
		"gms": "http://gms:8080", "https://gms:443/api/gms/": "https://gms:443/api/gms", "http://team.acryl.io": "https://team.acryl.io/gms",
	} {
		got, err := serverURL(host, 8080)
		must(t, err)
		equal(t, got.String(), want)
	}
}

func TestMistakesInAConnectionAreNamed(t *testing.T) {
	for want, conn := range map[string]Connection{
		"has no host":                   {Connection: lineage.Connection{Type: "datahub_rest"}},
		`"timeout" is not supported`:    {Connection: lineage.Connection{Type: "datahub_rest", Host: "gms"}, Settings: object{"timeout": 1}},
		`"oauth_cb" is not supported`:   {Connection: lineage.Connection{Type: "datahub_kafka"}, Settings: object{"connection": object{"producer_config": object{"oauth_cb": "a:b"}}}},
		"schema_registry_url: expected": {Connection: lineage.Connection{Type: "datahub_kafka"}, Settings: object{"connection": object{"schema_registry_url": "registry"}}},
	} {
		if _, err := Open(conn); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCleanupTouchesOnlyWhatIsOursAndGone(t *testing.T) {
	hub := datahubtest.New(t)
	sender := connect(t, "datahub-rest", hub.URL, nil)
	ours, elsewhere, other := &Options{Cluster: "prod"}, &Options{Cluster: "dev"}, &Options{Cluster: "prod", PlatformInstance: "east"}
	ours.AllowsDAG = func(id string) bool { return id != "filtered" }
	for _, o := range []*Options{ours, elsewhere, other} {
		for _, dagID := range []string{"shop", "gone", "filtered", CleanupDAG} {
			for _, urn := range []string{o.flowURN(dagID), o.jobURN(dagID, "load"), o.jobURN(dagID, "old")} {
				hub.Set(urn, "status", `{"removed": false}`)
			}
			hub.Set(o.flowURN(dagID), "dataPlatformInstance", fmt.Sprintf(`{"instance": %q}`, o.instanceURN()))
		}
	}
	obsolete := func(o *Options, dags map[string][]string, failure error) ([]string, error) {
		return sender.Obsolete(t.Context(), o, func(context.Context) (map[string][]string, error) { return dags, failure })
	}
	shop := func() map[string][]string { return map[string][]string{"shop": {"load"}} }

	urns, err := obsolete(ours, shop(), nil)
	must(t, err)
	equal(t, urns, []string{ours.flowURN("gone"), ours.jobURN("gone", "load"), ours.jobURN("gone", "old"), ours.jobURN("shop", "old")})
	must(t, sender.SoftDelete(t.Context(), urns, dawn))
	equal(t, hub.Get(ours.flowURN("gone"), "status"), `{"removed":true}`)

	urns, err = obsolete(other, map[string][]string{"shop": {"load", "old"}, "filtered": {"load", "old"}}, nil)
	must(t, err)
	equal(t, urns, []string{other.flowURN("gone"), other.jobURN("gone", "load"), other.jobURN("gone", "old")})

	refuses := func(urns []string, err error) {
		t.Helper()
		if err == nil || urns != nil {
			t.Errorf("%v, %v", urns, err)
		}
	}
	refuses(obsolete(ours, nil, nil))
	refuses(obsolete(ours, map[string][]string{CleanupDAG: {"clean"}}, nil))
	refuses(obsolete(ours, shop(), errors.New("import error")))
	hub.Answer(transporttest.Reply(200, `{"errors": [{"message": "timed out"}], "data": {"scrollAcrossEntities": {"searchResults": []}}}`))
	refuses(obsolete(ours, shop(), nil))
}
