package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/internal/compare"
)

func init() { commands = append(commands, newCompareCommand) }

type compareFlags struct {
	details, asJSON, hideIntended bool
	evidence                      string
	only                          []string
}

func newCompareCommand() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:   "compare A B",
		Short: "Show the differences between two files of OpenLineage events",
		Long: `Matches the runs of A and B by run id, and reports missing runs and differing
states, parents, datasets, column lineage and facet fields. Producers, versions
and clock readings are not compared. A and B are files of events, or folders of
such files. The status is 1 if any difference is shown.`,
		Example: `  ol-agent compare provider.jsonl shadow.jsonl
  ol-agent compare provider.jsonl shadow.jsonl --hide-intended --evidence logs --details
  ol-agent compare provider.jsonl shadow.jsonl --only run,state,dataset --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError{fmt.Errorf("compare needs two files of events, and got %d", len(args))}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runCompare(cmd.OutOrStdout(), args, flags) },
	}
	cmd.Flags().BoolVar(&flags.details, "details", false, "list each difference under its run")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "write each difference as a line of JSON, with whole values")
	cmd.Flags().BoolVar(&flags.hideIntended, "hide-intended", false, "leave out the differences that docs/switching.md lists")
	cmd.Flags().StringVar(&flags.evidence, "evidence", "database", "the agent's best `SOURCE`, which decides what is intended: database, logs or companion")
	cmd.Flags().StringSliceVar(&flags.only, "only", nil, "show only these `KINDS`: "+strings.Join(compareKinds(), ", "))
	return cmd
}

func compareKinds() []string {
	var names []string
	for _, kind := range compare.Kinds {
		names = append(names, string(kind))
	}
	return names
}

func runCompare(stdout io.Writer, paths []string, flags compareFlags) error {
	evidence := slices.Index(compare.EvidenceNames, strings.ToLower(flags.evidence))
	if evidence < 0 {
		return usageError{fmt.Errorf("--evidence %q is none of %s", flags.evidence, strings.Join(compare.EvidenceNames, ", "))}
	}
	for i, kind := range flags.only {
		if flags.only[i] = strings.ToLower(strings.TrimSpace(kind)); !slices.Contains(compareKinds(), flags.only[i]) {
			return usageError{fmt.Errorf("--only %q is none of %s", kind, strings.Join(compareKinds(), ", "))}
		}
	}
	var sides [2]*compare.Runs
	var reading errgroup.Group
	for i, path := range paths {
		reading.Go(func() (err error) {
			sides[i], err = compare.ReadPath(path)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return usageError{err}
	}
	if sides[0].Len()+sides[1].Len() == 0 {
		return usageError{fmt.Errorf("neither %s nor %s holds a run event", paths[0], paths[1])}
	}

	result := compare.Compare(sides[0], sides[1], compare.Evidence(evidence))
	shown := slices.DeleteFunc(result.Differences, func(d compare.Difference) bool {
		return flags.hideIntended && d.Intended != "" || len(flags.only) > 0 && !slices.Contains(flags.only, string(d.Kind))
	})
	out := bufio.NewWriter(stdout)
	if flags.asJSON {
		for _, d := range shown {
			_ = json.NewEncoder(out).Encode(d) // Flush reports a failed write.
		}
	} else {
		writeComparison(out, paths, sides, result.Matched, shown, flags.details)
	}
	if err := out.Flush(); err != nil || len(shown) == 0 {
		return err
	}
	intended := 0
	for _, d := range shown {
		if d.Intended != "" {
			intended++
		}
	}
	return fmt.Errorf("differences: %d, of which intended: %d", len(shown), intended)
}

func writeComparison(out io.Writer, paths []string, sides [2]*compare.Runs, matched int, shown []compare.Difference, details bool) {
	for i, side := range sides {
		_, _ = fmt.Fprintf(out, "%c: %s (runs: %d, events: %d)\n", 'A'+i, paths[i], side.Len(), side.Events)
	}
	_, _ = fmt.Fprintf(out, "Runs in both: %d\n", matched)
	if len(shown) == 0 {
		_, _ = fmt.Fprintln(out, "No differences.")
		return
	}
	if matched == 0 && sides[0].Len() > 0 && sides[1].Len() > 0 {
		_, _ = fmt.Fprintln(out, "Run ids depend on [openlineage] namespace: check that both sides have the same.")
	}
	if details {
		compare.WriteDetails(out, shown)
	}
	compare.WriteSummary(out, shown)
}
