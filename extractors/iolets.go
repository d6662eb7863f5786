package extractors

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// errForeignEntity is an entity that only another destination understands.
var errForeignEntity = errors.New("stands for no OpenLineage dataset")

// AddIolets adds the datasets of a task's inlets and outlets. An alias stands
// for no dataset itself: pass the assets that it led to.
func AddIolets(found *lineage.Lineage, inlets, outlets []lineage.Iolet) {
	found.Inputs = naming.Merge(append(found.Inputs, translate(found, inlets)...))
	found.Outputs = naming.Merge(append(found.Outputs, translate(found, outlets)...))
}

func translate(found *lineage.Lineage, iolets []lineage.Iolet) (translated []lineage.Dataset) {
	for _, iolet := range iolets {
		if iolet.Kind == lineage.IoletAlias {
			continue
		}
		dataset, err := ioletDataset(iolet)
		switch {
		case errors.Is(err, naming.ErrPlainAsset), errors.Is(err, errForeignEntity):
			found.Notes = append(found.Notes, err.Error())
		case err != nil:
			found.Problems = append(found.Problems, lineage.Problem{Kind: lineage.UntranslatedIolet, Message: err.Error()})
		case isTemplate(dataset.Namespace) || isTemplate(dataset.Name):
			found.Problems = append(found.Problems, lineage.Problem{
				Kind: lineage.NotRendered, Message: "Airflow does not store the rendered name of the inlet or outlet " + dataset.Name,
			})
		default:
			translated = append(translated, dataset)
		}
	}
	return translated
}

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

func ioletDataset(iolet lineage.Iolet) (dataset lineage.Dataset, err error) {
	fields := gjson.ParseBytes(iolet.Fields)
	namespace, name := fields.Get("namespace").Str, fields.Get("name").Str
	switch {
	case iolet.Kind == lineage.IoletAsset && iolet.URI == "":
		err = fmt.Errorf("the asset %q %w", iolet.Name, naming.ErrPlainAsset)
	case iolet.Kind == lineage.IoletAsset:
		dataset.DatasetID, err = naming.Asset(iolet.URI)
	case iolet.Class == "File":
		dataset.DatasetID, err = naming.File(fields.Get("url").Str)
	case iolet.Class == "Table":
		return tableEntity(fields)
	case strings.HasSuffix(iolet.Class, "Dataset") && namespace != "" && name != "":
		dataset.DatasetID = lineage.DatasetID{Namespace: namespace, Name: name}
	default:
		err = fmt.Errorf("the entity %s %w", iolet.Class, errForeignEntity)
	}
	return dataset, err
}

func tableEntity(table gjson.Result) (lineage.Dataset, error) {
	cluster, database, name := table.Get("cluster").Str, table.Get("database").Str, table.Get("name").Str
	if cluster == "" || database == "" || name == "" {
		return lineage.Dataset{}, fmt.Errorf("the Table entity %q lacks a cluster, a database or a name", name)
	}
	dataset := lineage.Dataset{DatasetID: lineage.DatasetID{Namespace: cluster, Name: database + "." + name}}
	for _, column := range table.Get("columns").Array() {
		dataset.Schema = append(dataset.Schema, lineage.Column{
			Name: column.Get("name").Str, Type: column.Get("data_type").Str, Description: column.Get("description").Str,
		})
	}
	var owners []map[string]string
	for _, user := range table.Get("owners").Array() {
		words := strings.Fields(user.Get("first_name").Str + " " + user.Get("last_name").Str + " <" + user.Get("email").Str + ">")
		owners = append(owners, map[string]string{"name": "user:" + strings.Join(words, " "), "type": ""})
	}
	if owners != nil {
		addFacet(&dataset, "ownership", map[string]any{"owners": owners})
	}
	if description := table.Get("description").Str; description != "" {
		addFacet(&dataset, "documentation", map[string]any{"description": description})
	}
	return dataset, nil
}

func addFacet(dataset *lineage.Dataset, name string, facet map[string]any) {
	if dataset.Facets == nil {
		dataset.Facets = lineage.Facets{}
	}
	dataset.Facets[name], _ = json.Marshal(facet) // Strings, lists and maps always encode.
}
