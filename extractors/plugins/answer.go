package plugins

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ol-agent/ol-agent/extractors/sdk"
	"github.com/ol-agent/ol-agent/lineage"
)

// Answer is what a plugin said about a task.
type Answer struct {
	Lineage lineage.Lineage
	// Query is SQL that is left for the agent to parse.
	Query *sdk.Query
}

// result is sdk.Result with its facets kept as they were written.
type result struct {
	ID                   int64
	Inputs, Outputs      []dataset
	Query                *sdk.Query
	RunFacets, JobFacets lineage.Facets
	Error                string
}

type dataset struct {
	lineage.DatasetID
	Facets, InputFacets, OutputFacets lineage.Facets
}

func (r *result) answer() (Answer, error) {
	if r.Error != "" {
		return Answer{}, fmt.Errorf("failed: %.1000s", r.Error)
	}
	answer := Answer{Lineage: lineage.Lineage{RunFacets: r.RunFacets, JobFacets: r.JobFacets}, Query: r.Query}
	var errInputs, errOutputs error
	answer.Lineage.Inputs, errInputs = convert(r.Inputs, func(d dataset) lineage.Facets { return d.InputFacets })
	answer.Lineage.Outputs, errOutputs = convert(r.Outputs, func(d dataset) lineage.Facets { return d.OutputFacets })
	for _, err := range []error{errInputs, errOutputs, checkFacets(r.RunFacets, r.JobFacets)} {
		if err != nil {
			return Answer{}, fmt.Errorf("answered with %w", err)
		}
	}
	return answer, nil
}

func checkFacets(groups ...lineage.Facets) error {
	for _, facets := range groups {
		for name, facet := range facets {
			if facet[0] != '{' {
				return fmt.Errorf("the facet %.100q, which is no JSON object", name)
			}
		}
	}
	return nil
}

func convert(datasets []dataset, ioFacets func(dataset) lineage.Facets) ([]lineage.Dataset, error) {
	var converted []lineage.Dataset
	for _, d := range datasets {
		if d.Namespace == "" || d.Name == "" {
			return nil, errors.New("a dataset that lacks a namespace or a name")
		}
		if err := checkFacets(d.Facets, ioFacets(d)); err != nil {
			return nil, err
		}
		dataset := lineage.Dataset{DatasetID: d.DatasetID, Facets: d.Facets, IOFacets: ioFacets(d)}
		if err := liftFacets(&dataset); err != nil {
			return nil, err
		}
		converted = append(converted, dataset)
	}
	return converted, nil
}

type inputField struct {
	lineage.DatasetID
	Field           string
	Transformations []struct{ Type, Subtype string }
}

// liftFacets moves columns and their lineage out of the facets, so that policy,
// renamed namespaces and every destination apply to them.
func liftFacets(dataset *lineage.Dataset) error {
	var schema struct {
		Fields []struct {
			lineage.Column
			Fields []json.RawMessage
		}
	}
	var columns struct {
		Fields  map[string]struct{ InputFields []inputField }
		Dataset []inputField
	}
	for name, into := range map[string]any{"schema": &schema, "columnLineage": &columns} {
		if facet, found := dataset.Facets[name]; found {
			if err := json.Unmarshal(facet, into); err != nil {
				return fmt.Errorf("a malformed %s facet: %w", name, err)
			}
		}
	}
	nested := false
	for _, field := range schema.Fields {
		dataset.Schema, nested = append(dataset.Schema, field.Column), nested || len(field.Fields) > 0
	}
	if nested {
		// A lineage.Column has no fields of its own, so the facet stays as it is.
		dataset.Schema = nil
	} else {
		delete(dataset.Facets, "schema")
	}
	delete(dataset.Facets, "columnLineage")
	for _, name := range slices.Sorted(maps.Keys(columns.Fields)) {
		dataset.Columns = append(dataset.Columns, lineage.ColumnLineage{Name: name, Sources: sources(columns.Fields[name].InputFields)})
	}
	dataset.Influences = sources(columns.Dataset)
	return nil
}

func sources(fields []inputField) (found []lineage.ColumnSource) {
	for _, field := range fields {
		source := lineage.ColumnSource{DatasetID: field.DatasetID, Column: field.Field}
		if len(field.Transformations) == 0 {
			found = append(found, source)
		}
		for _, transformation := range field.Transformations {
			source.Type, source.Subtype = transformation.Type, transformation.Subtype
			found = append(found, source)
		}
	}
	return found
}
