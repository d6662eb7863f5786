// Package spec checks events against OpenLineage's JSON Schemas in ../shared.
package spec

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// Validator holds the compiled schemas. It is not safe for concurrent use.
type Validator struct {
	compiler *jsonschema.Compiler
	// ids holds the address of each schema by file name.
	ids map[string]string
}

// New loads the schemas, and skips the test if they are not there.
func New(t testing.TB) *Validator {
	t.Helper()
	dir := filepath.Join(testenv.Shared(t), "openlineage-spec")
	files, _ := filepath.Glob(filepath.Join(dir, "facets", "*.json"))
	v := &Validator{compiler: jsonschema.NewCompiler(), ids: map[string]string{}}
	v.compiler.AssertFormat()
	for _, file := range append(files, filepath.Join(dir, "OpenLineage.json")) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		id := gjson.GetBytes(text, "$id").Str
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err = errors.Join(err, v.compiler.AddResource(id, document)); err != nil {
			t.Fatal(err)
		}
		v.ids[filepath.Base(file)] = id
	}
	return v
}

// Check validates a run event, and each of its facets against the schema that
// the facet names. A facet of a version that is not at hand is held to the one
// that is, and a facet of a third party's schema only to the event's.
func (v *Validator) Check(event []byte) error {
	parsed := gjson.ParseBytes(event)
	if err := v.validate(parsed.Get("schemaURL").Str, parsed); err != nil {
		return err
	}
	var problems []error
	for _, facets := range parsed.Get("[[run.facets,job.facets],inputs.#.facets,inputs.#.inputFacets,outputs.#.facets,outputs.#.outputFacets]|@flatten").ForEach {
		for name, facet := range facets.ForEach {
			if url := facet.Get("_schemaURL").Str; strings.HasPrefix(url, "https://openlineage.io/spec/") {
				if err := v.validate(url, facet); err != nil {
					problems = append(problems, fmt.Errorf("facet %s: %w", name.Str, err))
				}
			}
		}
	}
	return errors.Join(problems...)
}

func (v *Validator) validate(url string, value gjson.Result) error {
	file, definition, _ := strings.Cut(url, "#")
	id, ok := v.ids[filepath.Base(file)]
	if !ok {
		return fmt.Errorf("OpenLineage has no schema %q", url)
	}
	schema, err := v.compiler.Compile(id + "#" + definition)
	if err != nil {
		return err
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(value.Raw))
	if err != nil {
		return err
	}
	return schema.Validate(document)
}
