package facets

import (
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/lineage"
)

const coreSchema = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/"

// Producer names this program in every event and facet.
var Producer = "https://github.com/ol-agent/ol-agent/tree/v" + version.Version

// family is the facets that one part of an event can have. It holds the two
// members that each of them starts with, rendered.
type family struct {
	standard map[string][]byte
	custom   []byte
}

// newFamily takes the version and the class of each standard facet, by name.
func newFamily(base string, standard map[string][2]string) *family {
	header := func(url string) []byte {
		return render(func(w *writer) {
			w.text("_producer", Producer)
			w.text("_schemaURL", url)
		})
	}
	f := &family{standard: map[string][]byte{}, custom: header(coreSchema + base)}
	for name, schema := range standard {
		file := schema[1]
		if name == "subset" {
			file = "BaseSubsetDatasetFacet"
		}
		f.standard[name] = header("https://openlineage.io/spec/facets/" + schema[0] + "/" + file + ".json#/$defs/" + schema[1])
	}
	return f
}

func (f *family) header(name string) []byte {
	if header, ok := f.standard[name]; ok {
		return header
	}
	return f.custom
}

var (
	runFacets = newFamily("RunFacet", map[string][2]string{
		"environmentVariables": {"1-0-0", "EnvironmentVariablesRunFacet"},
		"errorMessage":         {"1-0-1", "ErrorMessageRunFacet"},
		"externalQuery":        {"1-0-2", "ExternalQueryRunFacet"},
		"extractionError":      {"1-1-2", "ExtractionErrorRunFacet"},
		"jobDependencies":      {"1-0-1", "JobDependenciesRunFacet"},
		"nominalTime":          {"1-0-1", "NominalTimeRunFacet"},
		"parent":               {"1-2-0", "ParentRunFacet"},
		"processing_engine":    {"1-1-1", "ProcessingEngineRunFacet"},
		"tags":                 {"1-0-0", "TagsRunFacet"},
	})
	jobFacets = newFamily("JobFacet", map[string][2]string{
		"documentation":      {"1-1-0", "DocumentationJobFacet"},
		"jobType":            {"2-0-4", "JobTypeJobFacet"},
		"ownership":          {"1-0-1", "OwnershipJobFacet"},
		"sourceCode":         {"1-0-1", "SourceCodeJobFacet"},
		"sourceCodeLocation": {"1-1-0", "SourceCodeLocationJobFacet"},
		"sql":                {"1-1-0", "SQLJobFacet"},
		"tags":               {"1-0-0", "TagsJobFacet"},
	})
	datasetFacets = newFamily("DatasetFacet", map[string][2]string{
		"catalog":              {"1-1-0", "CatalogDatasetFacet"},
		"columnLineage":        {"1-2-0", "ColumnLineageDatasetFacet"},
		"dataSource":           {"1-0-1", "DatasourceDatasetFacet"},
		"datasetType":          {"1-0-1", "DatasetTypeDatasetFacet"},
		"documentation":        {"1-1-0", "DocumentationDatasetFacet"},
		"lifecycleStateChange": {"1-0-1", "LifecycleStateChangeDatasetFacet"},
		"ownership":            {"1-0-1", "OwnershipDatasetFacet"},
		"schema":               {"1-2-0", "SchemaDatasetFacet"},
		"storage":              {"1-0-1", "StorageDatasetFacet"},
		"symlinks":             {"1-0-1", "SymlinksDatasetFacet"},
		"tags":                 {"1-0-0", "TagsDatasetFacet"},
		"version":              {"1-0-1", "DatasetVersionDatasetFacet"},
	})
	inputFacets = newFamily("InputDatasetFacet", map[string][2]string{
		"dataQualityAssertions": {"1-2-0", "DataQualityAssertionsDatasetFacet"},
		"dataQualityMetrics":    {"1-0-3", "DataQualityMetricsInputDatasetFacet"},
		"inputStatistics":       {"1-0-0", "InputStatisticsInputDatasetFacet"},
		"subset":                {"1-0-0", "InputSubsetInputDatasetFacet"},
	})
	outputFacets = newFamily("OutputDatasetFacet", map[string][2]string{
		"outputStatistics": {"1-0-2", "OutputStatisticsOutputDatasetFacet"},
		"subset":           {"1-0-0", "OutputSubsetOutputDatasetFacet"},
	})
)

// facet opens a facet. The caller writes its members and ends it.
func (w *writer) facet(of *family, name string) {
	w.object(name)
	w.raw(of.header(name))
}

// suppliedFacets writes the facets that an extractor made, in order of name,
// except those that taken picks. Each keeps its own producer and schema.
func (w *writer) suppliedFacets(of *family, supplied lineage.Facets, taken func(name string) bool) {
	if len(supplied) == 0 {
		return
	}
	for _, name := range sortedKeys(supplied) {
		facet, ok := parse(supplied[name])
		if !ok || !facet.IsObject() || taken != nil && taken(name) {
			continue
		}
		w.object(name)
		whole := facet.Get("_producer").Str != "" && facet.Get("_schemaURL").Str != ""
		if !whole {
			w.raw(of.header(name))
		}
		for key, member := range facet.ForEach {
			if member.Type != gjson.Null && (whole || key.Str != "_producer" && key.Str != "_schemaURL") {
				w.key(key.Str)
				w.copy(member)
			}
		}
		w.end()
	}
}
