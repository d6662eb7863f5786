// Package dialect holds, as data, all that differs between the SQL dialects.
// The grammar accepts the union of their syntax; a feature exists only where
// the same text means different things.
package dialect

// Feature is a set of behaviours that a dialect may have.
type Feature uint64

// The features.
const (
	BracketNames        Feature = 1 << iota // [a b] is a name
	DoubleQuotedStrings                     // "a" is a string
	BackslashEscapes                        // 'it\'s'
	DollarStrings                           // $tag$ text $tag$
	TripleQuotes                            // '''text'''
	AlternativeQuotes                       // q'[text]'
	NestedComments                          // /* /* */ */
	HashComments                            // # comment
	SlashComments                           // // comment
	SpacedDashComments                      // --1 is arithmetic
	ExecutableComments                      // /*! code */
	HashNames                               // # is a letter
	HashTemporaries                         // #t is a temporary table
	DigitNames                              // 1st is a name
	QuotedPivotLabels                       // PIVOT names a column after a string with its quotes
	RenameMoves                             // RENAME TO t moves the table into the current schema
	ForwardCTEs                             // WITH RECURSIVE lets a CTE use a later one
	DefinitionsByName                       // CREATE TABLE t (a INT) SELECT matches columns by name
	DottedNames                             // `a.b` has two parts
	DeclareSections                         // DECLARE starts declarations that end at BEGIN
	AtVariables                             // @x is a variable, not an operator
	AmpersandTemplates                      // &name is substituted by the client
	SQLPlusCommands                         // PROMPT, SPOOL and the like end with their line
	EqualsAliases                           // SELECT alias = expression
	PrefixAliases                           // SELECT alias: expression
	ColonPaths                              // column:field.field
	Lambdas                                 // x -> x + 1
	StructColumns                           // column.field
	MethodCalls                             // column.function()
	RowValues                               // a table's alias stands for its whole row
	ImplicitUnnest                          // FROM t, t.items
	LateralAliases                          // a select item sees earlier aliases
	AliasesFirst                            // an alias hides a column of its name
	ImplicitRecursion                       // a CTE recurses without RECURSIVE
	TrailingDateParts                       // DATE_TRUNC(x, MONTH)
	LeadingDateParts                        // DATE_TRUNC(month, x)
	TypeFirstConvert                        // CONVERT(type, x)
	SessionKeywords                         // USER is a function without parentheses
	Dual                                    // DUAL is no table
	DatabaseLinks                           // t@link
	DatabaseIsSchema                        // names have two parts, and the first is called a database
	UseSelectsDatabase                      // USE x changes the database, not the schema
	SelectIntoCreates                       // SELECT ... INTO t creates t
	TargetInFrom                            // UPDATE t ... FROM t names the target again
	InsertsBareValues                       // INSERT INTO t (1, 2)
	ImplicitJoins                           // t.c brings t into a query that omits it from FROM
	ValueFirstWith                          // WITH expression AS name
	NotebookCells                           // -- COMMAND ---------- ends a statement
	BackslashCommands                       // psql's \g ends a statement
	InTables                                // x IN t reads the table t
	FillsGenerated                          // an INSERT without a list gives values to identity columns too

	// The rest stand for the many small things that are particular to one family.
	TransactSQL   // no semicolons, GO, OUTPUT, table variables
	TeradataSQL   // SEL and INS, attributes as casts, macros, table operators
	PostgresSQL   // items named after their function, typed literals, PL/pgSQL
	HiveSQL       // PARTITION (c) names columns, MAP and REDUCE, col1 and col2
	MySQL         // DELETE ... USING names the target again, VALUES(c)
	SnowflakeSQL  // @stage, $1, session variables, PUT and GET
	OracleSQL     // ROWNUM and LEVEL, calls without CALL, declarations after IS
	GoogleSQL     // my-project.d.t, `a.b.c`, models
	DuckDBSQL     // FROM 'file.csv', PIVOT as a statement
	SparkSQL      // FROM parquet.`path`, t@v1, STREAM
	ClickHouseSQL // ARRAY JOIN, FINAL, FORMAT, a ? b : c
)

// Case says when two spellings are the same name.
type Case uint8

// The rules for letter case.
const (
	Insensitive Case = iota // case never matters
	FoldsLower              // unquoted names are lower case, quoted ones exact
	FoldsUpper              // unquoted names are upper case, quoted ones exact
	Sensitive               // case always matters
)

// Rules describes one dialect.
type Rules struct {
	Name     string
	Aliases  []string
	Features Feature
	// Names governs columns, aliases and CTEs; Tables governs stored tables.
	Names, Tables Case
	// FirstSchema is the schema in use after a change of database, if it resets.
	FirstSchema string
	// TemporarySchema is the schema that holds temporary tables, if they have their own.
	TemporarySchema string
}

// Has reports whether the dialect has any of the features.
func (r *Rules) Has(f Feature) bool { return r.Features&f != 0 }

const (
	postgresFamily = DollarStrings | NestedComments | SelectIntoCreates | SessionKeywords | PostgresSQL | DeclareSections
	trinoFamily    = Lambdas | StructColumns
	hiveFamily     = DoubleQuotedStrings | BackslashEscapes | DigitNames | StructColumns | HiveSQL
	sparkFamily    = hiveFamily | NestedComments | Lambdas | LateralAliases | SparkSQL | ColonPaths | DollarStrings
)

// Generic reads what most databases agree on.
var Generic = &Rules{
	Name:     "generic",
	Aliases:  []string{"ansi"},
	Features: DollarStrings | AtVariables | StructColumns | SelectIntoCreates | Dual | HashNames | HashTemporaries,
}

// All lists the dialects.
var All = []*Rules{
	{Name: "athena", Aliases: []string{"awsathena"}, Features: trinoFamily},
	{
		Name: "bigquery", TemporarySchema: "_session", Aliases: []string{"gcpbigquery", "googlesql", "spanner", "gcpspanner"}, Tables: Sensitive,
		Features: DoubleQuotedStrings | BackslashEscapes | TripleQuotes | HashComments | GoogleSQL | AtVariables |
			StructColumns | RowValues | ImplicitUnnest | TrailingDateParts | ForwardCTEs,
	},
	{
		Name: "clickhouse", Names: Sensitive, Tables: Sensitive,
		Features: InTables | BackslashEscapes | DollarStrings | NestedComments | HashComments | SlashComments | DigitNames | Lambdas |
			StructColumns | LateralAliases | AliasesFirst | DatabaseIsSchema | ValueFirstWith | ClickHouseSQL | DefinitionsByName,
	},
	{Name: "databricks", TemporarySchema: "global_temp", Features: NotebookCells | sparkFamily},
	{
		Name: "duckdb",
		Features: DollarStrings | NestedComments | Lambdas | StructColumns | MethodCalls | RowValues | LateralAliases |
			PrefixAliases | DuckDBSQL | UseSelectsDatabase | SessionKeywords,
	},
	{Name: "hive", Aliases: []string{"hiveserver2", "hive_cli", "impala"}, Features: hiveFamily | DatabaseIsSchema | DottedNames | RenameMoves},
	{
		Name: "mssql", Aliases: []string{"tsql", "sqlserver", "synapse"},
		Features: BracketNames | NestedComments | HashNames | HashTemporaries | AtVariables | TransactSQL |
			EqualsAliases | MethodCalls | ImplicitRecursion | LeadingDateParts | TypeFirstConvert | SessionKeywords |
			UseSelectsDatabase | SelectIntoCreates | TargetInFrom,
	},
	{
		Name: "mysql", Aliases: []string{"mariadb"}, Tables: Sensitive,
		Features: DoubleQuotedStrings | BackslashEscapes | HashComments | SpacedDashComments | ExecutableComments |
			DigitNames | AtVariables | Dual | DatabaseIsSchema | MySQL | DefinitionsByName | RenameMoves,
	},
	{
		Name: "oracle", Names: FoldsUpper, Tables: FoldsUpper,
		Features: AlternativeQuotes | HashNames | AmpersandTemplates | SQLPlusCommands | ImplicitRecursion | OracleSQL |
			SessionKeywords | Dual | DatabaseLinks | DeclareSections | QuotedPivotLabels,
	},
	{
		Name: "postgres", TemporarySchema: "pg_temp", Aliases: []string{"postgresql", "pgvector", "greenplum"}, Names: FoldsLower, Tables: FoldsLower,
		Features: BackslashCommands | postgresFamily | RowValues | ForwardCTEs | FillsGenerated,
	},
	{
		Name: "redshift", TemporarySchema: "pg_temp",
		Features: BackslashCommands | postgresFamily | BackslashEscapes | HashNames | HashTemporaries | StructColumns | ImplicitUnnest |
			LateralAliases | LeadingDateParts | TypeFirstConvert | UseSelectsDatabase,
	},
	{
		Name: "snowflake", Names: FoldsUpper, Tables: FoldsUpper, FirstSchema: "PUBLIC",
		Features: BackslashEscapes | DollarStrings | SlashComments | SnowflakeSQL | AmpersandTemplates | ColonPaths | Lambdas |
			LateralAliases | ImplicitRecursion | LeadingDateParts | Dual | UseSelectsDatabase | DeclareSections | RenameMoves | QuotedPivotLabels,
	},
	{Name: "spark", TemporarySchema: "global_temp", Aliases: []string{"sparksql", "spark_sql"}, Features: NotebookCells | sparkFamily},
	{Name: "sqlite", TemporarySchema: "temp", Features: InTables | BracketNames | AtVariables | ImplicitRecursion | ForwardCTEs | DatabaseIsSchema},
	{
		Name: "teradata",
		Features: HashNames | LateralAliases | SessionKeywords | DatabaseIsSchema | TargetInFrom | TeradataSQL |
			InsertsBareValues | ImplicitJoins | DatabaseLinks,
	},
	{Name: "trino", Aliases: []string{"presto"}, Features: trinoFamily},
	Generic,
}
