package web

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ol-agent/ol-agent/internal/coverage"
	"github.com/ol-agent/ol-agent/internal/version"
)

// Parsed on first use, so that an agent whose page nobody opens does without them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"link": link, "duration": duration, "bar": bar, "lower": strings.ToLower,
		"since":  func(t time.Time) string { return duration(time.Since(t)) },
		"moment": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"count":  func(n int) string { return humanize.Comma(int64(n)) },
		"plural": func(n int, noun string) string {
			return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
		},
		"class":    func(words any) string { return strings.ReplaceAll(fmt.Sprint(words), " ", "-") },
		"text":     func(body []byte) string { return string(body) },
		"verdicts": func() []coverage.Verdict { return coverage.Verdicts },
	}).ParseFS(files, "templates/*.html"))
})

// notFound is the message of a 404.
type notFound string

func (n notFound) Error() string { return string(n) }

// page serves a template inside the frame that all share.
func (s *Server) page(name string, content func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := content(r)
		shown, code := name, http.StatusOK
		if err != nil {
			shown, data, code = "error", s.Mask(err.Error()), http.StatusInternalServerError
			if _, isMissing := errors.AsType[notFound](err); isMissing {
				code = http.StatusNotFound
			}
		}
		var text bytes.Buffer
		frame := map[string]any{"Name": name, "Word": s.status().Word(), "Version": version.Version}
		err = errors.Join(
			templates().ExecuteTemplate(&text, "top", frame),
			templates().ExecuteTemplate(&text, shown, data),
			templates().ExecuteTemplate(&text, "bottom", frame))
		if err != nil {
			http.Error(w, s.Mask(err.Error()), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		_, _ = text.WriteTo(w)
	})
}

// link takes names and values in turn. It is relative, so that a proxy may add a prefix.
func link(page string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if value := fmt.Sprint(pairs[i+1]); value != "" {
			query.Set(fmt.Sprint(pairs[i]), value)
		}
	}
	return page + "?" + query.Encode()
}

// isText says whether PostgreSQL would take a value from an address.
func isText(value string) bool { return utf8.ValidString(value) && !strings.Contains(value, "\x00") }

func duration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", max(d, 0).Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

type segment struct {
	Verdict  coverage.Verdict
	X, Width float64
}

// bar divides a width of 100 among the verdicts.
func bar(counts coverage.Counts) (segments []segment) {
	x := 0.0
	for _, verdict := range coverage.Verdicts {
		if counts[verdict] > 0 {
			width := 100 * float64(counts[verdict]) / float64(counts.Total())
			segments, x = append(segments, segment{verdict, x, width}), x+width
		}
	}
	return segments
}

// portion is one page of a list.
type portion[T any] struct {
	Items              []T
	First, Last, Total int
	Previous, Next     string
}

// pageOf cuts out the page that a parameter of the address asks for.
func pageOf[T any](r *http.Request, parameter string, size int, items []T) portion[T] {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get(parameter))
	number = max(0, min(number, (len(items)-1)/size))
	other := func(number int) string {
		query.Set(parameter, strconv.Itoa(number))
		return "?" + query.Encode()
	}
	p := portion[T]{First: number*size + 1, Last: min((number+1)*size, len(items)), Total: len(items)}
	if p.Items = items[p.First-1 : p.Last]; number > 0 {
		p.Previous = other(number - 1)
	}
	if p.Last < p.Total {
		p.Next = other(number + 1)
	}
	return p
}
