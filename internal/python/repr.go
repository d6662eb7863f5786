// Package python reads and writes the Python forms that Airflow stores: reprs,
// pickles and source text. It never runs any of them.
package python

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
)

// Repr returns Python's repr of the value that a JSON text decodes to.
func Repr(value json.RawMessage) string {
	return string(appendRepr(nil, gjson.ParseBytes(value)))
}

func appendRepr(out []byte, value gjson.Result) []byte {
	switch value.Type {
	case gjson.Null:
		return append(out, "None"...)
	case gjson.True:
		return append(out, "True"...)
	case gjson.False:
		return append(out, "False"...)
	case gjson.String:
		return appendString(out, value.Str)
	case gjson.Number:
		if strings.ContainsAny(value.Raw, ".eE") {
			return append(out, Float(value.Num)...)
		}
		return append(out, value.Raw...)
	}
	isDict := value.IsObject()
	out = append(out, value.Raw[0])
	separator := ""
	for key, item := range value.ForEach {
		out = append(out, separator...)
		separator = ", "
		if isDict {
			out = append(appendString(out, key.Str), ": "...)
		}
		out = appendRepr(out, item)
	}
	if isDict {
		return append(out, '}')
	}
	return append(out, ']')
}

// List returns the repr of a list of strings.
func List(items []string) string {
	out := []byte{'['}
	for i, item := range items {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = appendString(out, item)
	}
	return string(append(out, ']'))
}

func appendString(out []byte, text string) []byte {
	quote := '\''
	if strings.ContainsRune(text, '\'') && !strings.ContainsRune(text, '"') {
		quote = '"'
	}
	out = append(out, byte(quote))
	for _, r := range text {
		switch {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case unicode.IsPrint(r):
			out = append(out, string(r)...)
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return append(out, byte(quote))
}

// Float returns the repr of a float.
func Float(f float64) string {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))
	}
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// AppendISO appends what isoformat() gives for the time in UTC.
func AppendISO(out []byte, t time.Time) []byte {
	t = t.UTC()
	// RFC 3339 has a fast path in the time package, and ends in "Z" here.
	out = t.AppendFormat(out, time.RFC3339)
	out = out[:len(out)-1]
	if micro := t.Nanosecond() / 1000; micro != 0 {
		dot := len(out)
		out = strconv.AppendInt(out, int64(1_000_000+micro), 10)
		out[dot] = '.'
	}
	return append(out, "+00:00"...)
}

// Timedelta returns str() of a timedelta of that many seconds.
func Timedelta(seconds float64) string {
	const day = 24 * 60 * 60
	days := math.Floor(seconds / day)
	micro := int64(math.Round((seconds - days*day) * 1e6))
	whole := micro / 1e6
	text := fmt.Sprintf("%d:%02d:%02d", whole/3600, whole/60%60, whole%60)
	if micro%1e6 != 0 {
		text += fmt.Sprintf(".%06d", micro%1e6)
	}
	switch math.Abs(days) {
	case 0:
		return text
	case 1:
		return fmt.Sprintf("%.0f day, %s", days, text)
	}
	return fmt.Sprintf("%.0f days, %s", days, text)
}
