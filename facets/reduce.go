package facets

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// trimmer says how many of a path's last parts name a partition.
type trimmer func(parts []string) int

// builtinTrimmers are the client's, in its order, by class name.
var builtinTrimmers = []struct {
	class string
	trim  trimmer
}{
	{"KeyValueTrimmer", lastPart(func(part string) bool { return strings.Count(part, "=") == 1 })},
	{"DateTrimmer", lastPart(isDate)},
	{"MultiDirDateTrimmer", dateFolders},
	{"YearMonthTrimmer", lastPart(func(part string) bool { return parses("200601", part) || parses("2006-01", part) })},
}

func lastPart(isPartition func(string) bool) trimmer {
	return func(parts []string) int {
		if len(parts) > 1 && isPartition(parts[len(parts)-1]) {
			return 1
		}
		return 0
	}
}

func parses(layout, text string) bool {
	_, err := time.Parse(layout, text)
	return err == nil
}

var dateForms = map[string]*regexp.Regexp{
	"2006-01-02": regexp.MustCompile(`\d{4}-\d\d-\d\d`),
	"02.01.2006": regexp.MustCompile(`\d\d\.\d\d\.\d{4}`),
	"20060102":   regexp.MustCompile(`\d{8}`),
}

// isDate accepts a date with nothing around it but a time of day.
func isDate(part string) bool {
	if strings.Trim(part, "TZ \t:.-0123456789") != "" {
		return false
	}
	for layout, form := range dateForms {
		if slices.ContainsFunc(form.FindAllString(part, -1), func(text string) bool { return parses(layout, text) }) {
			return true
		}
	}
	return false
}

func dateFolders(parts []string) int {
	for _, layout := range []string{"2006/1/2", "2006/1"} {
		count := strings.Count(layout, "/") + 1
		if len(parts) > count && parses(layout, strings.Join(parts[len(parts)-count:], "/")) {
			return count
		}
	}
	return 0
}

// trim removes partitions from the end of a name until none is left.
func trim(name string, trimmers []trimmer) string {
	for before := ""; before != name; {
		before = name
		for _, count := range trimmers {
			parts := strings.Split(strings.Trim(name, "/"), "/")
			if n := count(parts); n > 0 {
				name = strings.TrimRight(name, "/")
				name = name[:len(name)-len(strings.Join(parts[len(parts)-n:], "/"))-1]
			}
		}
	}
	return name
}

// reduce merges the partitions of a dataset into one that lists them in a subset
// facet, as the client's dataset.reducing_enabled does.
func reduce(datasets []lineage.Dataset, trimmers []trimmer, condition string) []lineage.Dataset {
	var reduced []lineage.Dataset
	var locations [][]string
	places := map[string]int{}
	for _, dataset := range datasets {
		original := dataset.Name
		dataset.Name = trim(original, trimmers)
		dataset.Influences = trimSources(dataset.Influences, trimmers)
		dataset.Columns = slices.Clone(dataset.Columns)
		for i, column := range dataset.Columns {
			dataset.Columns[i].Sources = trimSources(column.Sources, trimmers)
		}
		key := string(render(func(w *writer) { w.dataset(&dataset, &namedColumns{}, "", inputFacets) }))
		place, seen := places[key]
		if !seen {
			place, places[key] = len(reduced), len(reduced)
			reduced, locations = append(reduced, dataset), append(locations, nil)
		}
		if dataset.Name != original {
			locations[place] = append(locations[place], original)
		}
	}
	for i, names := range locations {
		if len(names) > 0 {
			facets := lineage.Facets{}
			maps.Copy(facets, reduced[i].IOFacets)
			facets["subset"] = subset(condition, names)
			reduced[i].IOFacets = facets
		}
	}
	return reduced
}

func subset(condition string, names []string) json.RawMessage {
	slices.Sort(names)
	return render(func(w *writer) {
		w.begin()
		w.object(condition)
		w.text("type", "location")
		w.texts("locations", slices.Compact(names))
		w.end()
		w.end()
	})
}

func trimSources(sources []lineage.ColumnSource, trimmers []trimmer) []lineage.ColumnSource {
	sources = slices.Clone(sources)
	for i := range sources {
		sources[i].Name = trim(sources[i].Name, trimmers)
	}
	return sources
}
