package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/sqllineage"
)

var sqlFormats = map[string]func(*cobra.Command, []sqlFile) error{"table": writeSQLTable, "json": writeSQLJSON, "mermaid": writeSQLGraph}

// writeSQLJSON writes one object for each file.
func writeSQLJSON(cmd *cobra.Command, files []sqlFile) error {
	for _, file := range files {
		if err := printJSON(cmd, file); err != nil {
			return err
		}
	}
	return nil
}

// printableSQLName quotes a name that would break the layout or steer the terminal.
func printableSQLName(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

func writeSQLTable(cmd *cobra.Command, files []sqlFile) error {
	buffer := bufio.NewWriter(cmd.OutOrStdout())
	table := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for i, file := range files {
		if i > 0 {
			fmt.Fprintln(table)
		}
		if len(files) > 1 {
			fmt.Fprintf(table, "== %s\n", printableSQLName(file.File))
		}
		if len(file.Inputs)+len(file.Outputs) == 0 {
			fmt.Fprintln(table, "No table is read or written.")
		}
		for _, input := range file.Inputs {
			fmt.Fprintf(table, "Reads   %s\n", printableSQLName(input.String()))
		}
		for _, output := range file.Outputs {
			fmt.Fprintf(table, "Writes  %s", printableSQLName(output.Table.String()))
			if output.Lifecycle != "" {
				fmt.Fprintf(table, " (%s)", strings.ToLower(string(output.Lifecycle)))
			}
			fmt.Fprintln(table)
			writeSQLColumns(table, output.Columns, "")
			writeSQLColumns(table, output.AssumedColumns, " (assumed)")
			writeSQLColumns(table, []sqllineage.Column{{Name: "(rows)", Sources: output.Indirect}}, "")
		}
		if len(file.Selected) > 0 {
			fmt.Fprintln(table, "Returns")
			writeSQLColumns(table, file.Selected, "")
		}
		for _, problem := range file.Problems {
			fmt.Fprintf(table, "Problem %s\n", printableSQLName(problem.String()))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return buffer.Flush()
}

func writeSQLColumns(table io.Writer, columns []sqllineage.Column, note string) {
	for _, column := range columns {
		name := printableSQLName(column.Name) + note
		for _, source := range column.Sources {
			how := strings.ReplaceAll(strings.ToLower(string(source.Subtype)), "_", " ")
			fmt.Fprintf(table, "  %s\t<- %s\t%s\n", name, printableSQLName(source.Table.String()+"."+source.Column), how)
			name = ""
		}
	}
}

// writeSQLGraph draws tables and scripts, so that the files of a pipeline join up.
func writeSQLGraph(cmd *cobra.Command, files []sqlFile) error {
	graph := bufio.NewWriter(cmd.OutOrStdout())
	fmt.Fprintln(graph, "flowchart LR")
	ids := map[string]int{}
	node := func(table sqllineage.Table) int {
		key := strings.ToLower(table.String())
		if ids[key] == 0 {
			ids[key] = len(ids) + 1
			fmt.Fprintf(graph, "  t%d[(\"%s\")]\n", ids[key], mermaidText(table.String()))
		}
		return ids[key]
	}
	for i, file := range files {
		label := file.File
		if label == "-" {
			label = "script"
		}
		if slices.ContainsFunc(file.Problems, func(p sqllineage.Problem) bool { return p.Tables }) {
			label += " (incomplete)"
		}
		fmt.Fprintf(graph, "  s%d[\"%s\"]\n", i+1, mermaidText(label))
		for _, input := range file.Inputs {
			fmt.Fprintf(graph, "  t%d --> s%d\n", node(input), i+1)
		}
		for _, output := range file.Outputs {
			if !output.OnlyDropped {
				fmt.Fprintf(graph, "  s%d --> t%d\n", i+1, node(output.Table))
			}
		}
		for _, problem := range file.Problems {
			fmt.Fprintf(graph, "  %%%% %s\n", mermaidText(problem.String()))
		}
	}
	return graph.Flush()
}

// mermaidText writes as entities the characters that Mermaid or HTML would act on.
func mermaidText(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || strings.ContainsRune("\"#&<>`%{}\\", r) {
			fmt.Fprintf(&safe, "#%d;", r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
