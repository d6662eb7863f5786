package sqllineage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// Dialect is one database's way of reading SQL. A nil *Dialect is Generic.
type Dialect struct{ rules *dialect.Rules }

// Generic is the dialect for an unknown database.
var Generic = &Dialect{dialect.Generic}

// DialectNamed returns a dialect by its name or a common other name
// ("postgresql", "tsql", "presto", "mariadb"), in any letter case.
func DialectNamed(name string) (*Dialect, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	for _, rules := range dialect.All {
		if rules.Name == lower || slices.Contains(rules.Aliases, lower) {
			return &Dialect{rules}, nil
		}
	}
	return nil, fmt.Errorf("unknown SQL dialect %q; use one of %s", name, strings.Join(DialectNames(), ", "))
}

// DialectNames lists the dialects.
func DialectNames() []string {
	names := make([]string, len(dialect.All))
	for i, rules := range dialect.All {
		names[i] = rules.Name
	}
	return names
}

// Name returns the dialect's name as DialectNames spells it.
func (d *Dialect) Name() string { return d.orGeneric().Name }

func (d *Dialect) orGeneric() *dialect.Rules {
	if d == nil || d.rules == nil {
		return dialect.Generic
	}
	return d.rules
}

// DatabaseIsSchema reports whether names have two parts, of which the first is
// called a database but is a Table's Schema.
func (d *Dialect) DatabaseIsSchema() bool { return d.orGeneric().Has(dialect.DatabaseIsSchema) }
