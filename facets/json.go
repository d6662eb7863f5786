package facets

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
)

// writer appends JSON, and puts in the commas. Events are mostly pieces that
// were rendered once, which encoding/json would scan again for every event.
// Like the provider, it leaves out members that have no value.
type writer struct{ b []byte }

// render returns the members or the value that write produces.
func render(write func(*writer)) []byte {
	var w writer
	write(&w)
	return bytes.Clone(w.b)
}

func (w *writer) comma() {
	if n := len(w.b); n > 0 && w.b[n-1] != '{' && w.b[n-1] != '[' && w.b[n-1] != ':' {
		w.b = append(w.b, ',')
	}
}

// raw appends a value or members that are rendered already.
func (w *writer) raw(rendered []byte) {
	if len(rendered) > 0 {
		w.comma()
		w.b = append(w.b, rendered...)
	}
}

func (w *writer) literal(text string) {
	w.comma()
	w.b = append(w.b, text...)
}

func (w *writer) key(name string) {
	w.quote(name)
	w.b = append(w.b, ':')
}

func (w *writer) begin()             { w.literal("{") }
func (w *writer) end()               { w.b = append(w.b, '}') }
func (w *writer) object(name string) { w.key(name); w.b = append(w.b, '{') }
func (w *writer) array(name string)  { w.key(name); w.b = append(w.b, '[') }
func (w *writer) endArray()          { w.b = append(w.b, ']') }

// text writes a member even if it is empty.
func (w *writer) text(name, value string) {
	w.key(name)
	w.quote(value)
}

// optional writes a member unless it is empty.
func (w *writer) optional(name, value string) {
	if value != "" {
		w.text(name, value)
	}
}

func (w *writer) texts(name string, values []string) {
	w.array(name)
	for _, value := range values {
		w.quote(value)
	}
	w.endArray()
}

func (w *writer) integer(name string, value int) {
	w.key(name)
	w.b = strconv.AppendInt(w.b, int64(value), 10)
}

func (w *writer) count(name string, value *int) {
	if value != nil {
		w.integer(name, *value)
	}
}

func (w *writer) seconds(name string, value float64) {
	w.key(name)
	w.b = append(w.b, python.Float(value)...)
}

func (w *writer) flag(name string, value bool) {
	w.key(name)
	w.b = strconv.AppendBool(w.b, value)
}

func (w *writer) time(name string, value time.Time) {
	if !value.IsZero() {
		w.key(name)
		w.b = append(python.AppendISO(append(w.b, '"'), value), '"')
	}
}

// value writes JSON that came from elsewhere, on one line and without nulls.
// It leaves out what is null or not JSON.
func (w *writer) value(name string, value json.RawMessage) {
	if parsed, ok := parse(value); ok {
		w.key(name)
		w.copy(parsed)
	}
}

func parse(value json.RawMessage) (gjson.Result, bool) {
	if len(value) == 0 || !json.Valid(value) {
		return gjson.Result{}, false
	}
	parsed := gjson.ParseBytes(value)
	return parsed, parsed.Type != gjson.Null
}

func (w *writer) copy(value gjson.Result) {
	switch {
	case value.IsObject():
		w.begin()
		w.copyMembers(value)
		w.end()
	case value.IsArray():
		w.literal("[")
		for _, item := range value.ForEach {
			if item.Type != gjson.Null {
				w.copy(item)
			}
		}
		w.endArray()
	case value.Type == gjson.String:
		w.quote(value.Str)
	default:
		w.literal(value.Raw)
	}
}

func (w *writer) copyMembers(object gjson.Result) {
	for name, member := range object.ForEach {
		if member.Type != gjson.Null {
			w.key(name.Str)
			w.copy(member)
		}
	}
}

// needsCare marks the bytes that cannot simply be copied into a string.
var needsCare = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf
	}
	return marks
}()

// plainPrefix skips, eight at a time, the bytes that need no care.
func plainPrefix(text string) (length int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; length+8 <= len(text); length += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[length : length+8]))
		// A byte's high bit ends up set if it was, or if a subtraction borrows from it.
		if (word|(word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&highs != 0 {
			break
		}
	}
	return length
}

// quote writes a string. NUL becomes U+FFFD as invalid UTF-8 does, since a
// backend on PostgreSQL refuses an event that holds one.
func (w *writer) quote(text string) {
	w.comma()
	b := w.b
	b = append(b, '"')
	copied := 0
	for i := plainPrefix(text); i < len(text); i++ {
		c := text[i]
		if !needsCare[c] {
			continue
		}
		if c >= utf8.RuneSelf {
			if r, size := utf8.DecodeRuneInString(text[i:]); r != utf8.RuneError || size > 1 {
				i += size - 1
				continue
			}
		}
		b = append(b, text[copied:i]...)
		copied = i + 1
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c == '\n':
			b = append(b, `\n`...)
		case c == '\t':
			b = append(b, `\t`...)
		case c == 0 || c >= utf8.RuneSelf:
			b = utf8.AppendRune(b, utf8.RuneError)
		default:
			b = append(b, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&0xf])
		}
	}
	b = append(b, text[copied:]...)
	b = append(b, '"')
	w.b = b
}

const hexDigits = "0123456789abcdef"

// truncate cuts text to at most limit bytes, between characters.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
