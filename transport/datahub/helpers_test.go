package datahub

import (
	"context"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/facets"
	"github.com/ol-agent/ol-agent/lineage"
)

const (
	testFlow = "urn:li:dataFlow:(airflow,shop,prod)"
	testJob  = "urn:li:dataJob:(" + testFlow + ",load)"
)

var dawn = time.Date(2026, 1, 2, 6, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func newEncoder() *Encoder {
	return &Encoder{Options: Options{
		Cluster: "prod", BaseURL: "http://airflow.invalid", Owners: true, Tags: true, Executions: true, MaterializeIolets: true,
		LogURL: facets.LogURL, JobLineage: true, Extractors: true, Assets: true, NormalizeObjectStorage: true, HiddenPrefix: "_",
	}}
}

func snowflake(name string) lineage.DatasetID {
	return lineage.DatasetID{Namespace: "snowflake://account", Name: name}
}

// newReport is a try that copies a column from one table to another.
func newReport(event lineage.EventType, day int) *lineage.Report {
	const sql = "INSERT INTO mart.totals SELECT amount FROM raw.orders"
	at := dawn.AddDate(0, 0, day)
	return &lineage.Report{
		Transition: lineage.Transition{
			Event: event, Time: at, Run: &lineage.DAGRun{DAGID: "shop", RunID: "scheduled__" + at.Format(time.RFC3339)},
			Try: &lineage.Try{TryKey: lineage.TryKey{TaskID: "load", MapIndex: -1, Number: 1}},
		},
		DAG:      &lineage.DAG{ID: "shop", Hash: "1", Owners: []string{"ana"}, Tags: []string{"tier/1"}, Description: "Données 🙂"},
		Task:     &lineage.Task{ID: "load", Class: "SQLExecuteQueryOperator", Upstream: []string{"check"}},
		Controls: lineage.Controls{Emit: true, ExtractOperatorMetadata: true},
		Evidence: lineage.Evidence{Fields: map[string]lineage.Field{"sql": {Value: json.RawMessage(`"` + sql + `"`)}}},
		Lineage: lineage.Lineage{
			Step: lineage.ByExtractor, SQL: sql, Dialect: "snowflake",
			Inputs: []lineage.Dataset{{DatasetID: snowflake("DB.RAW.ORDERS")}},
			Outputs: []lineage.Dataset{{DatasetID: snowflake("DB.MART.TOTALS"), Columns: []lineage.ColumnLineage{
				{Name: "AMOUNT", Sources: []lineage.ColumnSource{{DatasetID: snowflake("DB.RAW.ORDERS"), Column: "AMOUNT"}}},
			}}},
		},
	}
}

func encode(t testing.TB, e *Encoder, reports ...*lineage.Report) (all []lineage.Message) {
	t.Helper()
	for _, report := range reports {
		messages, err := e.Encode(report)
		must(t, err)
		all = append(all, messages...)
	}
	return all
}

// aspect returns the last value of an aspect among the messages.
func aspect(messages []lineage.Message, name string) (value gjson.Result) {
	for _, message := range messages {
		if gjson.GetBytes(message.Body, "aspectName").Str == name {
			value = gjson.GetBytes(message.Body, "aspect.json")
		}
	}
	return value
}

func connect(t testing.TB, kind, host string, extra object) *Sender {
	t.Helper()
	sender, err := Open(Connection{Connection: lineage.Connection{ID: "hub", Type: kind, Host: host}, Token: "token-s3cret", Settings: extra, Async: true})
	must(t, err)
	t.Cleanup(func() { sender.Close() })
	return sender
}

type memory map[string]string

func (m memory) Recall(context.Context, []string) (map[string]string, error) {
	return maps.Clone(m), nil
}

func (m memory) Remember(_ context.Context, texts map[string]string) error {
	maps.Copy(m, texts)
	return nil
}
