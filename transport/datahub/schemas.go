package datahub

import (
	"cmp"
	"context"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// rememberedTables is more than the catalog caches, so a spelling outlives its columns there.
const rememberedTables = 20_000

// Schemas reads the columns that DataHub's connectors have ingested, and
// remembers how they are spelt, so that lineage lands on them.
type Schemas struct {
	options *Options
	server  *server
	known   *lru.Cache[lineage.DatasetID, *schema]
}

type schema struct {
	dataset dataset
	// spellings holds each column under its own name and its lower case.
	spellings map[string]string
}

// NewSchemas takes a sender that CanRead.
func NewSchemas(options *Options, sender *Sender) *Schemas {
	known, _ := lru.New[lineage.DatasetID, *schema](rememberedTables) // The size is valid.
	return &Schemas{options: options, server: sender.server(), known: known}
}

// Columns returns the top-level columns of the tables that DataHub knows.
func (s *Schemas) Columns(ctx context.Context, tables []lineage.DatasetID) (map[lineage.DatasetID][]lineage.Column, error) {
	var wanted []string
	for _, id := range tables {
		written, assumed := s.options.fromSQL(id)
		wanted = append(wanted, written.urn(), assumed.urn())
	}
	aspects, err := s.server.aspects(ctx, "dataset", "schemaMetadata", distinct(wanted))
	if err != nil {
		return nil, err
	}
	found := map[lineage.DatasetID][]lineage.Column{}
	for _, id := range tables {
		stored, assumed := s.options.fromSQL(id)
		if !aspects[stored.urn()].Exists() {
			stored = assumed
		}
		if columns := topLevelColumns(aspects[stored.urn()]); columns != nil {
			s.known.Add(id, newSchema(stored, columns))
			found[id] = asInWarehouse(stored.platform, columns)
		} else {
			s.known.Remove(id)
		}
	}
	return found, nil
}

func topLevelColumns(aspect gjson.Result) (columns []lineage.Column) {
	for _, field := range aspect.Get("fields").Array() {
		path := strings.Split(field.Get("fieldPath").Str, ".")
		if path[0] == "[version=2" {
			path = slices.DeleteFunc(path, func(token string) bool { return strings.HasPrefix(token, "[") || strings.HasSuffix(token, "]") })
		}
		// A union has a field for each of its types.
		if len(path) == 1 && (columns == nil || columns[len(columns)-1].Name != path[0]) {
			columns = append(columns, lineage.Column{Name: strings.Clone(path[0]), Type: strings.Clone(field.Get("nativeDataType").Str)})
		}
	}
	return columns
}

// asInWarehouse undoes the lower case that connectors give to names stored in upper case.
func asInWarehouse(platform string, columns []lineage.Column) []lineage.Column {
	for i, column := range columns {
		if (platform == "snowflake" || platform == "oracle") && column.Name == strings.ToLower(column.Name) {
			columns[i].Name = strings.ToUpper(column.Name)
		}
	}
	return columns
}

func newSchema(d dataset, columns []lineage.Column) *schema {
	s := &schema{dataset: d, spellings: make(map[string]string, len(columns))}
	for _, column := range columns {
		lower := strings.ToLower(column.Name)
		s.spellings[lower] = cmp.Or(s.spellings[lower], column.Name)
		s.spellings[column.Name] = column.Name
	}
	return s
}

func (s *Schemas) recall(id lineage.DatasetID) *schema {
	known, _ := s.known.Get(id)
	return known
}

func (s *schema) spelling(column string) (string, bool) {
	if s == nil {
		return "", false
	}
	spelt := cmp.Or(s.spellings[column], s.spellings[strings.ToLower(column)])
	return spelt, spelt != ""
}
