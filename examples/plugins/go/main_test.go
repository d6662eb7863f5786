package main

import (
	"testing"

	"github.com/ol-agent/ol-agent/extractors/sdk/sdktest"
)

func TestReportIsTheOutput(t *testing.T) {
	task := sdktest.Task(t, "PublishReportOperator", map[string]any{"dashboard": "sales", "bucket": "reports", "key": "sales.pdf"})
	task.Missing["subject"] = "cut_off"
	result := sdktest.Run(t, plugin, task)
	if len(result.Outputs) != 1 || result.Outputs[0].Namespace != "s3://reports" || result.Outputs[0].Name != "sales.pdf" {
		t.Errorf("got %+v", result)
	}
}

func TestNoNameIsMadeFromAMissingField(t *testing.T) {
	task := sdktest.Task(t, "PublishReportOperator", map[string]any{"dashboard": "sales", "bucket": "reports"})
	task.Missing["key"] = "not_rendered"
	if result := sdktest.Run(t, plugin, task); result.Error != "the field key is missing: not_rendered" {
		t.Errorf("got %+v", result)
	}
}
