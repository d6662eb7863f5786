package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// Plugin is an extractor written in Go.
type Plugin struct {
	// Operators and EveryTask are those of the Manifest.
	Operators []string
	EveryTask bool
	// Extract is called for one task at a time.
	Extract func(*Task) (Result, error)
}

// Main serves the agent on standard input and output, and does not return.
func (p Plugin) Main() {
	out := os.Stdout
	// Whatever the extractor prints must not be taken for an answer.
	os.Stdout = os.Stderr
	if err := p.Serve(os.Stdin, out); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Serve speaks the protocol until the input ends.
func (p Plugin) Serve(in io.Reader, out io.Writer) error {
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	if err := encoder.Encode(Manifest{Protocol: Protocol, Operators: p.Operators, EveryTask: p.EveryTask}); err != nil {
		return err
	}
	for {
		var task Task
		if err := decoder.Decode(&task); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		result, err := p.Extract(&task)
		if err != nil {
			result = Result{Error: err.Error()}
		}
		result.ID = task.ID
		if err := encoder.Encode(result); err != nil {
			return err
		}
	}
}

// Decode reads the fields into a struct, by its json tags. It fails if one that
// the struct wants is missing, since a name made without it would be wrong.
func (t *Task) Decode(into any) error {
	for name, reason := range t.Missing {
		if wants(into, name) {
			return fmt.Errorf("the field %s is missing: %s", name, reason)
		}
	}
	fields, err := json.Marshal(t.Fields)
	if err != nil {
		return err
	}
	return json.Unmarshal(fields, into)
}

// wants reports whether encoding/json has a place in a value for a key.
func wants(into any, key string) bool {
	probe, _ := json.Marshal(map[string]any{key: nil}) // A map of strings always encodes.
	decoder := json.NewDecoder(bytes.NewReader(probe))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into) == nil
}
