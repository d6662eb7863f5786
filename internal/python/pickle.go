package python

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"
)

// maxUnpickled bounds the JSON of a pickle, whose references can multiply it.
const maxUnpickled = 64 << 20

// Unpickle decodes a pickle as JSON. Nothing is imported or called: an object
// of any class but the plain ones becomes the provider's placeholder for a value
// that JSON cannot hold.
func Unpickle(data []byte) (value json.RawMessage, err error) {
	defer func() {
		// The library indexes its stack and hashes keys without checking them.
		if cause := recover(); cause != nil {
			value, err = nil, fmt.Errorf("read pickle: %v", cause)
		}
	}()
	unpickler := pickle.NewUnpickler(bytes.NewReader(data))
	unpickler.FindClass = func(_, name string) (any, error) { return &object{class: name}, nil }
	loaded, err := unpickler.Load()
	if err == nil {
		value, err = appendPickled(nil, loaded, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("read pickle: %w", err)
	}
	return value, nil
}

// object stands for a class, and for what calling it would have made.
type object struct {
	class string
	args  []any
	// A subclass of dict or list has entries or items.
	entries types.Dict
	items   types.List
}

func (o *object) Call(args ...any) (any, error)  { return &object{class: o.class, args: args}, nil }
func (o *object) PyNew(args ...any) (any, error) { return o.Call(args...) }
func (o *object) PySetState(any) error           { return nil }
func (o *object) Set(key, value any)             { o.entries.Set(key, value) }
func (o *object) Append(item any)                { o.items.Append(item) }

// plain returns the value that JSON holds for the object.
func (o *object) plain() any {
	var first any
	if len(o.args) > 0 {
		first = o.args[0]
	}
	packed, _ := first.([]byte)
	switch {
	case len(o.entries) > 0:
		return &o.entries
	case len(o.items) > 0:
		return &o.items
	case first != nil && slices.Contains([]string{"set", "frozenset", "Decimal"}, o.class):
		return first
	case o.class == "date" && len(packed) == 4:
		return unpackTime(append(packed[:4:4], 0, 0, 0, 0, 0, 0)).Format(time.DateOnly)
	case o.class == "datetime" && len(packed) == 10 && len(o.args) == 1:
		text := AppendISO(nil, unpackTime(packed))
		return string(bytes.TrimSuffix(text, []byte("+00:00")))
	}
	return Unserializable(o.class)
}

// Unserializable is what the provider writes for an object that JSON cannot hold.
func Unserializable(class string) string { return "<<non-serializable: " + class + ">>" }

func unpackTime(b []byte) time.Time {
	const foldBit = 0x80
	micro := int(b[7])<<16 | int(b[8])<<8 | int(b[9])
	return time.Date(int(b[0])<<8|int(b[1]), time.Month(b[2]&^foldBit), int(b[3]), int(b[4]), int(b[5]), int(b[6]), micro*1000, time.UTC)
}

func appendPickled(out []byte, value any, depth int) ([]byte, error) {
	if depth > maxDepth || len(out) > maxUnpickled {
		return nil, errors.New("it contains itself, or is too large")
	}
	switch v := value.(type) {
	case nil:
		return append(out, "null"...), nil
	case bool, int, *big.Int:
		return fmt.Append(out, v), nil
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return append(out, quote(Float(v))...), nil
		}
		return append(out, Float(v)...), nil
	case string:
		return append(out, quote(v)...), nil
	case []byte, *types.ByteArray:
		return append(out, quote(Unserializable("bytes"))...), nil
	case *object:
		return appendPickled(out, v.plain(), depth+1)
	case *types.List:
		return appendItems(out, *v, depth)
	case *types.Tuple:
		return appendItems(out, *v, depth)
	case *types.Set:
		return appendSet(out, *v, depth)
	case *types.FrozenSet:
		return appendSet(out, *v, depth)
	case *types.Dict:
		return appendEntries(out, *v, depth)
	case *types.OrderedDict:
		var entries types.Dict
		for e := v.List.Front(); e != nil; e = e.Next() {
			entry := e.Value.(*types.OrderedDictEntry)
			entries.Set(entry.Key, entry.Value)
		}
		return appendEntries(out, entries, depth)
	}
	return append(out, quote(Unserializable("object"))...), nil
}

func appendItems(out []byte, items []any, depth int) (_ []byte, err error) {
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendPickled(out, item, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

// appendSet sorts the members, so that one pickle always gives the same JSON.
func appendSet[Empty any](out []byte, set map[any]Empty, depth int) (_ []byte, err error) {
	start := len(out)
	var members [][]byte
	for member := range set {
		from := len(out)
		if out, err = appendPickled(out, member, depth+1); err != nil {
			return nil, err
		}
		members = append(members, bytes.Clone(out[from:]))
	}
	slices.SortFunc(members, bytes.Compare)
	return fmt.Appendf(out[:start], "[%s]", bytes.Join(members, []byte{','})), nil
}

func appendEntries(out []byte, entries types.Dict, depth int) (_ []byte, err error) {
	out = append(out, '{')
	for i, entry := range entries {
		if i > 0 {
			out = append(out, ',')
		}
		start := len(out)
		if out, err = appendPickled(out, entry.Key, depth+1); err != nil {
			return nil, err
		}
		if out[start] != '"' {
			out = append(out[:start], quote(string(out[start:]))...)
		}
		if out, err = appendPickled(append(out, ':'), entry.Value, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}
