package tasklog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

// DefaultTemplate is the log_filename_template of Airflow 2.3 and later.
const DefaultTemplate = "dag_id={{ ti.dag_id }}/run_id={{ ti.run_id }}/task_id={{ ti.task_id }}/" +
	"{% if ti.map_index >= 0 %}map_index={{ ti.map_index }}/{% endif %}attempt={{ try_number|default(ti.try_number) }}.log"

// values are what a template may refer to.
type values struct {
	run      *lineage.DAGRun
	try      *lineage.Try
	position string
}

func (v values) lookUp(name string) (string, bool) {
	iso := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return string(python.AppendISO(nil, t))
	}
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "dag_id":
		return v.run.DAGID, true
	case "run_id":
		return v.run.RunID, true
	case "task_id":
		return v.try.TaskID, true
	case "map_index":
		return strconv.Itoa(v.try.MapIndex), true
	case "try_number":
		return strconv.Itoa(v.try.Number), true
	case "hostname":
		return v.try.Hostname, true
	case "id":
		return v.try.InstanceID, name == "ti.id"
	case "log_position":
		return v.position, true
	case "ts", "isoformat()":
		return iso(v.run.Instant()), name == "ts" || logicalDate.MatchString(name)
	case "ts_nodash":
		return v.run.Instant().Format("20060102T150405"), true
	case "ds":
		return v.run.Instant().Format(time.DateOnly), true
	case "ds_nodash":
		return v.run.Instant().Format("20060102"), true
	// In a format string these are in ISO form, and in Jinja they are not.
	case "{logical_date", "{execution_date":
		return iso(v.run.Instant()), true
	case "{data_interval_start":
		return iso(v.run.IntervalStart), true
	case "{data_interval_end":
		return iso(v.run.IntervalEnd), true
	}
	if field, isFormat := strings.CutPrefix(name, "{"); isFormat {
		return v.lookUp(field)
	}
	return "", false
}

var (
	logicalDate = regexp.MustCompile(`\b(?:logical|execution)_date\.isoformat`)
	jinjaTag    = regexp.MustCompile(`(?:\s*\{[{%]-|\{[{%]).*?(?:-[%}]\}\s*|[%}]\})`)
	formatField = regexp.MustCompile(`\{\w+\}`)
	// The names here are always defined, so a default never applies.
	expression = regexp.MustCompile(`^([\w.]+(?:\(\))?)(?:\s*\|\s*default\(.*\))?$`)
	condition  = regexp.MustCompile(`^if\s+([\w.]+)(?:\s*(>=|>|<=|<|==|!=)\s*(-?\d+))?$`)
)

// piece is a text, or a tag of a template.
type piece struct {
	text, name string
	// tag is "if", "else" or "endif". An "if" compares name's value with a number.
	tag, operator string
	number        int
}

type compiled struct {
	pieces []piece
	err    error
}

// An Airflow has had a handful of templates in its life.
var templates sync.Map

// render evaluates as much of Jinja, or of Python's format strings, as names of files need.
func render(template string, v values) (string, error) {
	template = cmp.Or(template, DefaultTemplate)
	cached, ok := templates.Load(template)
	if !ok {
		pieces, err := compile(template)
		cached, _ = templates.LoadOrStore(template, compiled{pieces, err})
	}
	c := cached.(compiled)
	var name strings.Builder
	// skipped counts the open conditions from the first false one on.
	skipped := 0
	for _, p := range c.pieces {
		value, known := p.text, true
		if p.name != "" {
			value, known = v.lookUp(p.name)
		}
		switch {
		case !known:
			return "", fmt.Errorf("uses %s, which only Airflow knows", strings.TrimPrefix(p.name, "{"))
		case p.tag == "if" && (skipped > 0 || !p.holds(value)):
			skipped++
		case p.tag == "else" && skipped <= 1:
			skipped = 1 - skipped
		case p.tag == "endif" && skipped > 0:
			skipped--
		case p.tag == "" && skipped == 0:
			name.WriteString(value)
		}
	}
	return name.String(), c.err
}

func (p *piece) holds(value string) bool {
	if p.operator == "" {
		return value != "" && value != "0"
	}
	number, _ := strconv.Atoi(value)
	order := cmp.Compare(number, p.number)
	return order == 0 && strings.Contains(p.operator, "=") && p.operator != "!=" ||
		order < 0 && strings.ContainsAny(p.operator, "<!") || order > 0 && strings.ContainsAny(p.operator, ">!")
}

func compile(template string) (pieces []piece, err error) {
	tags := jinjaTag
	if !strings.Contains(template, "{{") {
		tags = formatField
	}
	end := 0
	for _, span := range tags.FindAllStringIndex(template, -1) {
		tag := template[span[0]:span[1]]
		next := piece{name: strings.TrimSuffix(tag, "}")}
		if tags == jinjaTag {
			if next, err = compileTag(strings.TrimSpace(tag)); err != nil {
				return nil, err
			}
		}
		pieces, end = append(pieces, piece{text: template[end:span[0]]}, next), span[1]
	}
	return append(pieces, piece{text: template[end:]}), nil
}

func compileTag(tag string) (piece, error) {
	inner := strings.TrimSpace(strings.Trim(tag[2:len(tag)-2], "-"))
	if tag[1] == '{' {
		if match := expression.FindStringSubmatch(inner); match != nil {
			return piece{name: match[1]}, nil
		}
	} else if match := condition.FindStringSubmatch(inner); match != nil {
		number, _ := strconv.Atoi(match[3])
		return piece{tag: "if", name: match[1], operator: match[2], number: number}, nil
	} else if inner == "else" || inner == "endif" {
		return piece{tag: inner}, nil
	}
	return piece{}, errors.New("holds " + tag + ", which only Airflow can evaluate")
}
