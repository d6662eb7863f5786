package datahub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// iolet is an inlet or an outlet in DataHub's terms. It may stand for a
// dataset, for an upstream job, or for neither.
type iolet struct {
	dataset dataset
	job     string
	// shown is how the job's properties list it, if they do.
	shown string
}

type declared struct{ inlets, outlets []iolet }

func (e *Encoder) declaredBy(report *lineage.Report) (found declared) {
	if !report.Controls.ExtractOperatorMetadata {
		return found
	}
	add := func(list *[]iolet, source lineage.Iolet, adjust func(*iolet)) {
		translated := e.translate(source)
		if e.excluded(report, source, translated.dataset) {
			return
		}
		// A masked or unrendered name would make a dataset that does not exist.
		if name := translated.dataset.name; !e.Assets && source.Kind != lineage.IoletEntity ||
			strings.Contains(name, naming.Mask) || strings.Contains(name, "{{") || strings.Contains(name, "{%") {
			translated.dataset = dataset{}
		}
		adjust(&translated)
		*list = append(*list, translated)
	}
	for _, inlet := range report.Task.Inlets {
		add(&found.inlets, inlet, func(*iolet) {})
	}
	for _, outlet := range report.Task.Outlets {
		add(&found.outlets, outlet, func(translated *iolet) {
			if outlet.Kind == lineage.IoletAlias {
				translated.dataset = dataset{} // It stands for the assets of its events.
			}
		})
	}
	for _, event := range report.Evidence.OutletEvents {
		if len(event.Aliases) > 0 {
			add(&found.outlets, lineage.Iolet{Kind: lineage.IoletAsset, URI: event.URI}, func(translated *iolet) { translated.shown = "" })
		}
	}
	return found
}

func (e *Encoder) translate(source lineage.Iolet) iolet {
	fields := gjson.ParseBytes(source.Fields)
	switch urn := cmp.Or(fields.Get("_urn").Str, fields.Get("urn").Str); {
	case source.Kind == lineage.IoletAsset:
		return iolet{dataset: e.fromAsset(source.URI), shown: cmp.Or(source.URI, source.Name)}
	case source.Kind == lineage.IoletAlias:
		shown := fmt.Sprintf("AssetAlias(name=%s, group=%s)", repr(source.Name), repr(cmp.Or(source.Group, "asset")))
		return iolet{dataset: e.dataset("airflow", source.Name, ""), shown: shown}
	case strings.HasPrefix(urn, jobPrefix):
		return iolet{job: urn, shown: urn}
	case urn != "":
		parsed, _ := parseDataset(urn)
		return iolet{dataset: parsed, shown: urn}
	case fields.Get("platform").Exists():
		found := e.dataset(fields.Get("platform").Str, fields.Get("name").Str, cmp.Or(fields.Get("env").Str, "PROD"))
		if instance := fields.Get("platform_instance").Str; instance != "" && found != (dataset{}) {
			found.name = escape(instance) + "." + found.name
		}
		return iolet{dataset: found, shown: found.urn()}
	}
	// The plugin makes no dataset of any other object. Its fields may name an excluded one.
	return iolet{shown: cmp.Or(source.Class, source.Name)}
}

// excluded tries an iolet under each name that a rule might know it by.
func (e *Encoder) excluded(report *lineage.Report, source lineage.Iolet, translated dataset) bool {
	if e.Excludes == nil {
		return false
	}
	names := []string{source.URI}
	if id, err := naming.Asset(source.URI); err == nil {
		names = append(names, id.Namespace+"/"+strings.TrimPrefix(id.Name, "/"))
	}
	if translated != (dataset{}) {
		names = append(names, translated.platform+"://"+translated.name)
	}
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && e.Excludes(report, name) })
}

func shown(iolets []iolet) string {
	var texts []string
	for _, one := range iolets {
		if one.shown != "" {
			texts = append(texts, one.shown)
		}
	}
	return python.List(texts)
}

func repr(text string) string { return python.Repr(json.RawMessage(gjson.AppendJSONString(nil, text))) }
