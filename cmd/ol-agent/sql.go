package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ol-agent/ol-agent/sqllineage"
)

func init() { commands = append(commands, newSQLCommand) }

type sqlFlags struct {
	dialect, database, schema, columns, format string
	json, batch, strict                        bool
}

// sqlFile is the lineage of one file.
type sqlFile struct {
	File string `json:"file"`
	sqllineage.Result
}

func newSQLCommand() *cobra.Command {
	var flags sqlFlags
	cmd := &cobra.Command{
		Use:   "sql [FILE...]",
		Short: "Show the tables and columns that SQL reads and writes",
		Long:  "Show the tables and columns that SQL reads and writes.\n\nEach file is one script. Without a file, or for -, the script is standard input.",
		Example: "  ol-agent sql --dialect snowflake load.sql\n" +
			"  ol-agent sql --dialect postgres --format mermaid sql/*.sql\n" +
			"  ol-agent sql --batch < cases.jsonl",
		RunE: flags.run,
	}
	set := cmd.Flags()
	set.StringVarP(&flags.dialect, "dialect", "d", "generic", "one of "+strings.Join(sqllineage.DialectNames(), ", "))
	set.StringVar(&flags.database, "default-database", "", "the database of names that give none")
	set.StringVar(&flags.schema, "default-schema", "", "the schema of names that give none")
	set.StringVar(&flags.columns, "columns", "", "a JSON `file` that maps tables to their columns, in order")
	set.StringVar(&flags.format, "format", "table", "table, json or mermaid")
	set.BoolVar(&flags.json, "json", false, "the same as --format json")
	set.BoolVar(&flags.batch, "batch", false, "read one JSON case a line from standard input, and answer each on a line")
	set.BoolVar(&flags.strict, "strict", false, "exit with status 1 if a table may be missing")
	cmd.MarkFlagsMutuallyExclusive("format", "json", "batch")
	cmd.MarkFlagsMutuallyExclusive("strict", "batch")
	return cmd
}

func (f *sqlFlags) run(cmd *cobra.Command, files []string) error {
	options, err := f.options()
	if err != nil {
		return usageError{err}
	}
	if f.batch {
		if len(files) > 0 {
			return usageError{errors.New("--batch reads standard input, and takes no file")}
		}
		return answerSQLCases(cmd.InOrStdin(), cmd.OutOrStdout(), options)
	}
	if f.json {
		f.format = "json"
	}
	write := sqlFormats[strings.ToLower(f.format)]
	if write == nil {
		return usageError{fmt.Errorf("unknown format %q; use table, json or mermaid", f.format)}
	}
	if len(files) == 0 {
		files = []string{"-"}
	}
	options.Selected = true
	var results []sqlFile
	incomplete := false
	for _, file := range files {
		script, err := readSQL(file, cmd.InOrStdin())
		if err != nil {
			return err
		}
		result := sqllineage.Analyze(script, options)
		for _, problem := range result.Problems {
			incomplete = incomplete || problem.Tables && (f.strict || problem.Kind == sqllineage.Limit)
		}
		results = append(results, sqlFile{file, result})
	}
	if err := write(cmd, results); err != nil || !incomplete {
		return err
	}
	return errors.New("tables may be missing: see the problems")
}

func (f *sqlFlags) options() (sqllineage.Options, error) {
	dialect, err := sqllineage.DialectNamed(f.dialect)
	options := sqllineage.Options{Dialect: dialect, DefaultDatabase: f.database, DefaultSchema: f.schema, Definitions: true}
	if f.schema == "" && dialect.DatabaseIsSchema() {
		options.DefaultDatabase, options.DefaultSchema = "", f.database
	}
	if err != nil || f.columns == "" {
		return options, err
	}
	file, err := os.Open(f.columns)
	if err != nil {
		return options, err
	}
	defer file.Close()
	var columns map[string][]string
	if err := json.NewDecoder(withoutBOM(file)).Decode(&columns); err != nil {
		return options, fmt.Errorf(`%s is not like {"schema.table": ["column", ...]}: %w`, f.columns, err)
	}
	options.Columns = columnsByName(columns)
	return options, nil
}

// columnsByName looks a table up in any letter case, by its whole name or else by a shorter one.
func columnsByName(columns map[string][]string) func(sqllineage.Table) []string {
	for name, list := range columns {
		if lower := strings.ToLower(name); lower != name {
			columns[lower] = list
		}
	}
	return func(table sqllineage.Table) []string {
		for name, more := strings.ToLower(table.String()), true; more; _, name, more = strings.Cut(name, ".") {
			if list, ok := columns[name]; ok {
				return list
			}
		}
		return nil
	}
}

// withoutBOM reads UTF-8, or the UTF-16 that a byte order mark announces.
func withoutBOM(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

func readSQL(path string, stdin io.Reader) (string, error) {
	in := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		in = file
	}
	var script strings.Builder
	if _, err := io.Copy(&script, io.LimitReader(withoutBOM(in), sqllineage.MaxScriptBytes+1)); err != nil {
		return "", err
	}
	if strings.ContainsRune(script.String()[:min(script.Len(), 256)], 0) {
		return "", fmt.Errorf("%s is not text in UTF-8, nor in UTF-16 with a byte order mark", path)
	}
	return script.String(), nil
}
