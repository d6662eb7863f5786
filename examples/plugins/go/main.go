// Command go is a plugin for an operator that uploads a report to a bucket.
package main

import "github.com/ol-agent/ol-agent/extractors/sdk"

var plugin = sdk.Plugin{Operators: []string{"PublishReportOperator"}, Extract: extract}

func extract(task *sdk.Task) (sdk.Result, error) {
	var fields struct {
		Dashboard string `json:"dashboard"`
		Bucket    string `json:"bucket"`
		Key       string `json:"key"`
	}
	if err := task.Decode(&fields); err != nil {
		return sdk.Result{}, err
	}
	report := sdk.Dataset{Namespace: "s3://" + fields.Bucket, Name: fields.Key}
	if task.Event == sdk.Complete {
		report.Facets = sdk.Facets{"documentation": map[string]string{"description": "Published by " + task.DAGID}}
	}
	return sdk.Result{
		Inputs:  []sdk.Dataset{{Namespace: "dashboards", Name: fields.Dashboard}},
		Outputs: []sdk.Dataset{report},
	}, nil
}

func main() { plugin.Main() }
