package datahub

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/datahub/datahubtest"
	"github.com/ol-agent/ol-agent/transport/transporttest"
)

func TestURNsEqualThePlugins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string { return strings.Split(words, "|")[random.IntN(strings.Count(words, "|")+1)] }
	text := func() string {
		text := "x"
		for range random.IntN(6) {
			part := pick("a|B|.|.|/|/|None|.None.|,|(|)|␟|é| |%2C|?q|#f|@|:|_")
			text = pick("|"+part) + text + part
		}
		return text
	}
	const schemes = "s3|s3a|S3|gs|gcs|abfss|wasbs|dbfs|file|hdfs|postgres|postgresql|sqlserver|awsathena|bigquery|x-own"
	o := &newEncoder().Options
	var cases [][3]string
	var want []string
	add := func(kind, first, second string, ours dataset) {
		if cases, want = append(cases, [3]string{kind, first, second}), append(want, ""); ours != (dataset{}) {
			want[len(want)-1] = ours.urn()
		}
	}
	for range 2000 {
		id := lineage.DatasetID{Namespace: pick(schemes) + pick("|://|://bucket|://c@account.dfs/|://host:1"), Name: text()}
		o.NormalizeObjectStorage = random.IntN(4) > 0
		add(map[bool]string{true: "dataset", false: "old dataset"}[o.NormalizeObjectStorage], id.Namespace, id.Name, o.fromOpenLineage(id))
		uri := strings.TrimSpace(pick(pick(schemes)+"://|"+pick(schemes)+":///|"+pick(schemes)+":|") + text())
		add("asset", uri, "", o.fromAsset(uri))
	}
	table := func(platform, sql, namespace, name string) {
		_, assumed := o.fromSQL(lineage.DatasetID{Namespace: namespace, Name: name})
		add("sql", platform, sql, assumed)
	}
	for range 300 {
		name := "my-project.Data." + pick("Events|e|t1|events_|") + pick("20260102|_20260102|_20261302|_*|*|_2026*|$20260102|_20260102$1|x|@1767222000000|20260102@1-2")
		if !strings.ContainsAny(name[len("my-project.Data."):][:1], "$@") {
			table("bigquery", "`"+name+"`", "bigquery", name)
		}
	}
	table("snowflake", `db.Raw."My, Table"`, "snowflake://account", "DB.RAW.My, Table")
	table("teradata", "Sales.Orders", "teradata://host:1025", "Sales.Orders")
	table("mssql", "Shop.dbo.[Orders]", "mssql://host:1433", "Shop.dbo.Orders")
	table("mysql", "Shop.Orders", "mysql://host:3306", "Shop.Orders")
	table("athena", "sales.orders", "awsathena://athena.eu-west-1.amazonaws.com", "AwsDataCatalog.sales.orders")
	table("sqlite", "shop.public.costs", "sqlite:///data/shop.db", "main.costs")

	var theirs []string
	testenv.AskDataHub(t, &theirs, "urns", cases)
	wrong := 0
	for i := range cases {
		if theirs[i] != want[i] && wrong < 20 {
			wrong++
			t.Errorf("%q: %s, but the plugin has %s", cases[i], want[i], theirs[i])
		}
	}
}

// sample writes proposals of every kind to a file, and returns them too.
func sample(t *testing.T) (path string, batch []lineage.Message) {
	e := newEncoder()
	e.PlatformInstance = "east"
	path, batch = filepath.Join(t.TempDir(), "out.json"), encode(t, e, newReport(lineage.Start, 0), newReport(lineage.Complete, 0))
	transporttest.Expect(t, connect(t, "datahub-file", path, nil), batch, transport.Delivered)
	return path, batch
}

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestRequestsEqualTheEmitters(t *testing.T) {
	path, batch := sample(t)
	for _, mode := range []string{"ASYNC", "ASYNC_WAIT", "SYNC_PRIMARY", "SYNC_WAIT"} {
		hub := datahubtest.New(t)
		testenv.AskDataHub(t, nil, "rest", path, hub.URL, mode)
		sender := connect(t, "datahub-rest", hub.URL, nil)
		sender.server().async = strings.HasPrefix(mode, "ASYNC")
		transporttest.Expect(t, sender, batch, transport.Delivered)

		var essences []any
		for _, request := range hub.Take() {
			if request.URI == "/config" {
				continue
			}
			body := decoded(t, request.Body).(object)
			for _, p := range body["proposals"].([]any) {
				value, system := p.(object)["aspect"].(object), p.(object)["systemMetadata"].(object)
				value["value"] = decoded(t, value["value"].(string))
				system["lastObserved"], system["properties"] = system["lastObserved"].(float64) > 0, len(system["properties"].(object))
			}
			for _, name := range []string{"User-Agent", "Accept", "Accept-Encoding", "Connection", "Content-Length", "X-Datahub-Py-Cli-Version"} {
				request.Header.Del(name)
			}
			essences = append(essences, []any{request.Method, request.URI, request.Header, body})
		}
		equal(t, essences[1:], essences[:1])
	}
}

func TestKafkaMessagesEqualTheEmitters(t *testing.T) {
	testenv.Long(t)
	broker := testenv.Kafka(t)
	registry := transporttest.NewBackend(t, nil).Answer(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/subjects") {
			transporttest.Reply(200, `{"id": 259}`)(w, r)
		} else {
			transporttest.Reply(404, `{"error_code": 404, "message": "not found"}`)(w, r)
		}
	})
	settings := func(topic string) object {
		return object{"topic_routes": object{"MetadataChangeProposal": topic}, "connection": object{
			"bootstrap": broker.Plain, "schema_registry_url": registry.URL + "/schema-registry/api/",
			"schema_registry_config": object{"basic.auth.user.info": "me:s3cret"}, "producer_config": object{"linger.ms": 5},
		}}
	}
	path, batch := sample(t)
	testenv.AskDataHub(t, nil, "kafka", path, settings("theirs"))
	transporttest.Expect(t, connect(t, "datahub-kafka", "", settings("ours")), batch, transport.Delivered)

	registrations := slices.DeleteFunc(registry.Take(), func(r transporttest.Request) bool { return !strings.Contains(r.URI, "/subjects/") })
	theirs, ours := registrations[0], registrations[len(registrations)-1]
	equal(t, ours.URI, strings.Replace(strings.Split(theirs.URI, "?")[0], "theirs", "ours", 1))
	equal(t, ours.Header["Authorization"], theirs.Header["Authorization"])
	var forms []string
	testenv.AskDataHub(t, &forms, "canonical", []string{gjson.Get(theirs.Body, "schema").Str, gjson.Get(ours.Body, "schema").Str})
	equal(t, forms[1], forms[0])

	codec, err := proposalCodec()
	must(t, err)
	read := func(topic string, count int, each func(key string, proposal, aspect object)) {
		for _, record := range broker.Records(t, topic, count) {
			native, rest, err := codec.NativeFromBinary(record.Value[5:])
			must(t, err)
			equal(t, [][]byte{record.Value[:5], rest}, [][]byte{{0, 0, 0, 1, 3}, {}})
			each(fmt.Sprint(record.Partition, " ", string(record.Key)), native.(object), native.(object)["aspect"].(object)["com.linkedin.pegasus2avro.mxe.GenericAspect"].(object))
		}
	}
	byKey := func(topic string) map[string][]any {
		records := map[string][]any{}
		read(topic, len(readArray(t, path)), func(key string, proposal, aspect object) {
			aspect["value"] = decoded(t, string(aspect["value"].([]byte)))
			records[key] = append(records[key], proposal)
		})
		return records
	}
	equal(t, byKey("ours"), byKey("theirs"))

	transporttest.Contract(t, transporttest.Rig{
		Sender: connect(t, "datahub-kafka", "", settings("contract")), Message: runEvent,
		Stored: func(count int) (stored []string) {
			read("contract", count, func(_ string, _, aspect object) {
				stored = append(stored, string(runEvent(gjson.GetBytes(aspect["value"].([]byte), "messageId").Str).Body))
			})
			return stored
		},
		Break: func() func() { return broker.Freeze(t) },
	})
}

// The SDK reading from the stand-in shows that it answers as the SDK expects.
func TestQueriesEqualTheSDKs(t *testing.T) {
	hub, urn := datahubtest.New(t), datasetPrefix+"snowflake,db.raw.orders,PROD)"
	sender := connect(t, "datahub-rest", hub.URL, nil)
	hub.Set(urn, "schemaMetadata", `{"schemaName": "s", "platform": "urn:li:dataPlatform:snowflake", "version": 0, "hash": "",
		"platformSchema": {"com.linkedin.schema.MySqlDDL": {"tableSchema": ""}},
		"fields": [{"fieldPath": "amount", "nativeDataType": "NUMBER", "type": {"type": {"com.linkedin.schema.NumberType": {}}}}]}`)
	last := func() transporttest.Request {
		requests := hub.Take()
		return requests[len(requests)-1]
	}
	var theirs []string
	testenv.AskDataHub(t, &theirs, "schemas", hub.URL, []string{urn})
	equal(t, theirs, []string{"amount"})
	want := last()
	_, err := sender.server().aspects(t.Context(), "dataset", "schemaMetadata", []string{urn})
	must(t, err)
	got := last()
	equal(t, []any{got.URI, decoded(t, got.Body)}, []any{want.URI, decoded(t, want.Body)})

	for i := range 7 {
		hub.Set(newEncoder().flowURN(fmt.Sprint(i)), "status", "{}")
	}
	testenv.AskDataHub(t, &theirs, "search", hub.URL)
	want = last()
	ours, err := sender.server().search(t.Context())
	must(t, err)
	equal(t, ours, theirs)
	const filter = "variables.orFilters.0.and.0"
	equal(t, gjson.Get(last().Body, filter).Value(), gjson.Get(want.Body, filter).Value())
}
