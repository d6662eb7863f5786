// Package mask keeps secrets out of everything that the agent stores or shows.
//
// A secret is recognised by its value, once the Masker has been given it or has
// met it under a sensitive key, or by its place: under such a key, in a URL, in
// an assignment, after a flag, in a SQL clause, as a bind parameter. Masked SQL
// keeps its structure.
package mask

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Mask stands in for a secret, as in Airflow.
const Mask = "***"

// Options configure a Masker.
type Options struct {
	// SensitiveKeys are more words that make a key sensitive when it holds one.
	SensitiveKeys []string
}

// Masker masks secrets. It is safe for concurrent use.
type Masker struct {
	keys    *keyClassifier
	secrets secrets
}

// New returns a Masker that knows no secret by its value yet.
func New(options Options) *Masker {
	return &Masker{keys: newKeyClassifier(options.SensitiveKeys)}
}

// Add has the secrets masked wherever they appear from now on.
func (m *Masker) Add(secret ...string) {
	for _, value := range secret {
		m.secrets.add(value, lasting)
	}
}

// AddFrom adds the secrets that a named value holds: all of it if the key is
// sensitive, else the passwords of its URLs and what its JSON has under
// sensitive keys.
func (m *Masker) AddFrom(key, value string) {
	w := walker{Masker: m, learning: lasting}
	w.text(value, w.placeOf(key, place{}))
}

// IsSensitive reports whether a key's value is masked whatever it is.
func (m *Masker) IsSensitive(key string) bool { return m.keys.classify(key) >= sensitiveKey }

// Text masks a message, a URL or a shell command.
func (m *Masker) Text(text string) string { return m.scan(text, prose, nil) }

// Name masks a name or a path, in which an ordinary word is never a secret.
func (m *Masker) Name(name string) string { return m.scan(name, names, nil) }

// SQL masks the literals and comments of a script. It changes a name only if
// that holds a secret that is no ordinary word.
func (m *Masker) SQL(sql string) string { return m.scan(sql, sqlCode, nil) }

// JSON masks a document. It returns its argument if that holds no secret.
func (m *Masker) JSON(document json.RawMessage) json.RawMessage {
	w := walker{Masker: m}
	w.json(&document, place{})
	return document
}

// Writer masks each write by itself, so a write must hold whole lines. A line
// of JSON stays valid.
func (m *Masker) Writer(out io.Writer) io.Writer { return writer{m, out} }

type writer struct {
	masker *Masker
	out    io.Writer
}

func (w writer) Write(line []byte) (int, error) {
	var masked []byte
	if len(line) > 0 && line[0] == '{' && gjson.ValidBytes(line) {
		masked = w.masker.JSON(line)
	} else {
		masked = []byte(w.masker.Text(string(line)))
	}
	if _, err := w.out.Write(masked); err != nil {
		return 0, err
	}
	return len(line), nil
}

// edit replaces text[start:end].
type edit struct {
	start, end int
	with       string
}

// apply makes the edits. Of several that overlap, the first covers them all.
func apply(text string, edits []edit) string {
	if len(edits) == 0 {
		return text
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, e := range edits {
		if e.start >= done {
			out.WriteString(text[done:e.start])
			out.WriteString(e.with)
		}
		done = max(done, e.end)
	}
	out.WriteString(text[done:])
	return out.String()
}
