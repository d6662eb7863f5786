package datahub_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

type object = map[string]any

// catalogue is what DataHub would hold after a file of proposals, by "aspect URN".
type catalogue map[string]any

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sortedByText(items []any) []any {
	slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return items
}

// readCatalogue leaves out clock readings and the order of lists.
func readCatalogue(t *testing.T, path string) catalogue {
	text, err := os.ReadFile(path)
	must(t, err)
	all := catalogue{}
	for _, proposal := range gjson.ParseBytes(text).Array() {
		name := proposal.Get("aspectName").Str
		key := name + " " + proposal.Get("entityUrn").Str
		value, _ := proposal.Get("aspect.json").Value().(object)
		switch name {
		case "ownership", "globalTags":
			members := slices.Concat(proposal.Get("aspect.json.owners").Array(), proposal.Get("aspect.json.tags").Array(),
				gjson.Get(proposal.Get("aspect.value").Str, "patch.#.value").Array())
			for _, member := range members {
				all[key+" "+fmt.Sprint(member.Value())] = true
			}
			continue
		case "dataProcessInstanceProperties":
			delete(value["created"].(object), "time")
			delete(value["customProperties"].(object), "start_date")
			// The map indexes of a task take turns at this aspect.
			key += " " + value["externalUrl"].(string)
		case "dataJobInputOutput":
			value["fineGrainedLineages"] = sortedByText(value["fineGrainedLineages"].([]any))
		case "operation", "dataProcessInstanceRunEvent":
			delete(value, "timestampMillis")
			delete(value, "lastUpdatedTimestamp")
			series, _ := all[key].([]any)
			all[key] = append(series, value)
			continue
		}
		all[key] = value
	}
	return all
}

// allowDifferences removes those that docs/datahub.md lists, after checking
// that each is as described there.
func allowDifferences(t *testing.T, plugin, agent catalogue) {
	for key, value := range agent {
		switch name, urn, _ := strings.Cut(key, " "); name {
		case "dataFlowInfo":
			properties := value.(object)["customProperties"].(object)
			if properties["schedule"] == nil {
				t.Errorf("%s has no schedule", urn)
			}
			if delete(properties, "schedule"); properties["timezone"] == "Europe/Paris" {
				properties["timezone"] = "None"
			}
		case "dataProcessInstanceRunEvent":
			for _, event := range value.([]any) {
				if event := event.(object); event["status"] == "COMPLETE" && event["attempt"] != nil {
					delete(event, "attempt")
				}
			}
		case "operation":
			if strings.Contains(urn, "exports/today.csv") { // Written through an alias.
				delete(agent, key)
			}
		}
	}
	for key, value := range plugin {
		text, err := json.Marshal(value)
		must(t, err)
		must(t, json.Unmarshal([]byte(misnamedColumns.Replace(string(text))), &value))
		if plugin[key] = value; strings.HasPrefix(key, "dataJobInputOutput ") {
			value.(object)["fineGrainedLineages"] = sortedByText(slices.DeleteFunc(value.(object)["fineGrainedLineages"].([]any), func(column any) bool {
				return len(column.(object)["upstreams"].([]any)) == 0
			}))
		}
		// In net_orders.sql the plugin takes a CTE for a table, misses the table
		// behind it, and finds no columns.
		if strings.Contains(key+string(text), "shop.public.refunded") {
			delete(plugin, key)
			ours := fmt.Sprint(agent[key])
			if delete(agent, key); strings.HasPrefix(key, "dataJobInputOutput ") && (strings.Contains(ours, "refunded") ||
				strings.Count(ours, "FIELD_SET") != 4 || !strings.Contains(ours, "shop.raw.refunds")) {
				t.Errorf("%s: %s", key, ours)
			}
		}
	}
	maps.DeleteFunc(agent, func(key string, _ any) bool {
		return strings.HasPrefix(key, "datasetKey ") && strings.Contains(key, "shop.raw.refunds")
	})
}

// misnamedColumns are those that the plugin names after their expressions, and
// not as the INSERT does.
var misnamedColumns = strings.NewReplacer(
	`SUM%28\"customer_value\".\"lifetime_value\"%29 * 1.1`, "target", `SUM%28\"n\".\"net_amount\"%29`, "lifetime_value")

func compareCatalogues(t *testing.T, pluginFile, agentFile string) {
	plugin, agent := readCatalogue(t, pluginFile), readCatalogue(t, agentFile)
	allowDifferences(t, plugin, agent)
	if len(plugin) < 200 {
		t.Errorf("the plugin wrote only %d aspects", len(plugin))
	}
	keys := slices.Concat(slices.Collect(maps.Keys(plugin)), slices.Collect(maps.Keys(agent)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		theirs, ours := plugin[key], agent[key]
		if series, isSeries := theirs.([]any); isSeries && ours != nil {
			theirs, ours = sortedByText(series), sortedByText(ours.([]any))
		}
		if diff := cmp.Diff(theirs, ours); diff != "" {
			t.Errorf("%s: -plugin +agent\n%s", key, diff)
		}
	}
	t.Logf("%d aspects, owners and tags compared", len(plugin))
}
