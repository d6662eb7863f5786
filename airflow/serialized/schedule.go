package serialized

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/ol-agent/ol-agent/internal/python"
)

// schedule is a DAG's timetable as Airflow describes it once it is loaded.
type schedule struct {
	timetable json.RawMessage
	summary   string
	// interval is Airflow 2's schedule_interval.
	interval string
}

func (s schedule) addTo(attributes map[string]json.RawMessage) {
	attributes["timetable"] = s.timetable
	for name, text := range map[string]string{"timetable_summary": s.summary, "schedule_interval": s.interval} {
		if text != "" {
			attributes[name], _ = json.Marshal(text) // A string always encodes.
		}
	}
}

// parseSchedule takes the timetable from a DAG. Format 1 stores either that or
// the schedule_interval that it is made from.
func parseSchedule(stored object, format int) schedule {
	timetable, interval := stored.take("timetable"), stored.take("schedule_interval")
	if timetable.IsObject() {
		found := schedule{timetable: json.RawMessage("{}"), summary: summarize(timetable.Result, 0)}
		// The provider reports what is nested in a timetable with its type tags.
		if inner := unwrap(timetable.Result); inner.IsObject() {
			found.timetable = pretty.Ugly([]byte(inner.Raw))
		}
		if format == 1 {
			found.interval = found.summary
		}
		return found
	}
	switch kind, inner := typed(interval.Result); {
	case kind == "timedelta" && inner.Type == gjson.Number:
		return schedule{fmt.Appendf(nil, `{"delta":%s}`, inner.Raw), python.Timedelta(inner.Num), python.Float(inner.Num) + " seconds"}
	case kind == "relativedelta" && inner.IsObject():
		return schedule{timetable: fmt.Appendf(nil, `{"delta":%s}`, inner.Raw), summary: delta(inner)}
	case interval.Str == "@once" || interval.Str == "@continuous":
		return schedule{json.RawMessage("{}"), interval.text(), interval.text()}
	case interval.Type == gjson.String:
		expression := cmp.Or(cronPresets[interval.Str], interval.text())
		cron, _ := json.Marshal(map[string]any{"expression": expression, "timezone": plain(stored["timezone"])})
		return schedule{cron, expression, interval.text()}
	}
	return schedule{timetable: json.RawMessage("{}"), summary: "None"}
}

var cronPresets = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@quarterly": "0 0 1 */3 *", "@yearly": "0 0 1 1 *",
}

var fixedSummaries = map[string]string{
	"NullTimetable": "None", "OnceTimetable": "@once", "ContinuousTimetable": "@continuous",
	"AssetTriggeredTimetable": "Asset", "DatasetTriggeredTimetable": "Dataset",
	"PartitionedAssetTimetable": "Partitioned Asset",
}

var combinedSummaries = map[string]string{
	"AssetOrTimeSchedule": "Asset or ", "AssetAndTimeSchedule": "Asset and ", "DatasetOrTimeSchedule": "Dataset or ",
}

// summarize gives a timetable's summary. For a plugin's class it is Airflow's
// default, the class name.
func summarize(timetable gjson.Result, depth int) string {
	path, inner := typed(timetable)
	class := strings.Clone(path[strings.LastIndexByte(path, '.')+1:])
	stored := members(inner)
	switch {
	case fixedSummaries[class] != "":
		return fixedSummaries[class]
	case combinedSummaries[class] != "" && depth < maxDepth:
		return combinedSummaries[class] + summarize(stored["timetable"], depth+1)
	case stored["expression"].Exists():
		expression := stored.take("expression").text()
		return cmp.Or(cronPresets[expression], expression)
	case stored["expressions"].Exists():
		return strings.Join(stored.take("expressions").texts(), ", ")
	case stored["delta"].Exists():
		return delta(stored["delta"])
	case class == "EventsTimetable":
		count := fmt.Sprintf("%d events", len(stored["event_dates"].Array()))
		return cmp.Or(stored.take("_summary").text(), stored.take("description").text(), count)
	}
	return class
}

// delta is str() of a timedelta, stored as seconds, or of a relativedelta.
func delta(stored gjson.Result) string {
	if !stored.IsObject() {
		return python.Timedelta(stored.Num)
	}
	var parts []string
	for _, unit := range []string{"years", "months", "days", "leapdays", "hours", "minutes", "seconds", "microseconds"} {
		if amount := stored.Get(unit).Num; amount != 0 {
			parts = append(parts, fmt.Sprintf("%s=%+g", unit, amount))
		}
	}
	for _, unit := range []string{"year", "month", "day", "hour", "minute", "second", "microsecond"} {
		if amount := stored.Get(unit); amount.Type == gjson.Number {
			parts = append(parts, unit+"="+amount.Raw)
		}
	}
	return "relativedelta(" + strings.Join(parts, ", ") + ")"
}
