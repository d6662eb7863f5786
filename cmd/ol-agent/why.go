package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/coverage"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

// listedByWhy bounds each list of the overview. Its JSON has them whole.
const listedByWhy = 15

func init() { commands = append(commands, newWhyCommand) }

// dagAnswer has no Run until one has ended.
type dagAnswer struct {
	DAG   string           `json:"dag"`
	Run   *coverage.End    `json:"run"`
	Tasks []*coverage.Task `json:"tasks"`
}

func newWhyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "why [DAG [TASK]]",
		Short: "Say what was reported for a task, from which evidence, and how to get what is missing",
		Long: "Say what was reported for the latest try of a task, from which evidence, and how to get what is\n" +
			"missing. Without a DAG, rank the remedies for all tasks. It reads the agent's state, and works\n" +
			"beside a running agent.",
		Example:           "  ol-agent why\n  ol-agent why daily_orders\n  ol-agent why daily_orders load --json",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: completeJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withState(cmd, func(a *agent) error {
				if on := switches(a.cfg); !on.OpenLineage && !on.DataHub {
					a.log.Warn().Msg(on.Why)
				}
				answer, print, err := answerWhy(cmd.Context(), a.store, args)
				if err != nil {
					return err
				}
				if asJSON {
					return printJSON(cmd, answer)
				}
				print(plainText{cmd.OutOrStdout()})
				return nil
			})
		},
	}
	addSettingsFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func answerWhy(ctx context.Context, store *state.Store, args []string) (any, func(io.Writer), error) {
	answer := dagAnswer{Tasks: []*coverage.Task{}}
	collect := func(latest state.Latest) error {
		if latest.Report.Try == nil {
			answer.Run = new(coverage.EndOf(latest))
		} else {
			answer.Tasks = append(answer.Tasks, coverage.Explain(latest))
		}
		return nil
	}
	if len(args) == 0 {
		err := store.LatestSince(ctx, 0, collect)
		summary := coverage.Summarize(answer.Tasks)
		return summary, func(out io.Writer) { printSummary(out, summary) }, err
	}
	answer.DAG = args[0]
	if err := store.LatestOf(ctx, answer.DAG, collect); err != nil {
		return nil, nil, err
	}
	if answer.Run == nil && len(answer.Tasks) == 0 {
		return nil, nil, fmt.Errorf("the agent has seen no run of DAG %q end; check the name with 'ol-agent why', "+
			"or read its history with 'ol-agent backfill --dag DAG'", answer.DAG)
	}
	if len(args) == 1 {
		return answer, answer.print, nil
	}
	i := slices.IndexFunc(answer.Tasks, func(task *coverage.Task) bool { return task.ID == args[1] })
	if i < 0 {
		return nil, nil, fmt.Errorf("the agent has seen no try of task %q end; a task that is skipped, upstream_failed or a plain "+
			"EmptyOperator has no events, and 'ol-agent why %s' lists the others", args[1], answer.DAG)
	}
	return answer.Tasks[i], func(out io.Writer) { printTask(out, answer.Tasks[i], true) }, nil
}

func completeJob(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) < 2 {
		_ = withState(cmd, func(a *agent) (err error) {
			names, err = a.store.LatestNames(cmd.Context(), strings.Join(args, ""))
			return err
		})
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func printSummary(out io.Writer, summary coverage.Summary) {
	counts := summary.Counts
	if counts.Total() == 0 {
		fmt.Fprintln(out, "The agent has not seen a task end yet.")
		return
	}
	fmt.Fprintf(out, "%d of %s that may move data have lineage (%s).\n",
		counts.WithLineage(), english.Plural(counts.Expected(), "task", ""), counts)
	printList(out, "What would help most", summary.Fixes, func(fix coverage.Fix) {
		fmt.Fprintf(out, "  %s: %s, such as %s.%s\n    %s\n", fix.Action, english.Plural(fix.Count, "task", ""), fix.Tasks[0].DAG, fix.Tasks[0].ID, fix.How)
	})
	printList(out, "Names that may split the graph", summary.Twins, func(twins coverage.Twins) {
		for _, id := range twins.Datasets {
			fmt.Fprintf(out, "  %s %s\n", id.Namespace, id.Name)
		}
		fmt.Fprintf(out, "    They differ by %s. %s\n", twins.Differ, twins.How)
	})
	printList(out, "DAGs", summary.DAGs, func(dag coverage.DAG) { fmt.Fprintf(out, "  %s: %s\n", dag.ID, dag.Counts) })
}

func printList[T any](out io.Writer, title string, items []T, print func(T)) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n%s:\n", title)
	}
	for _, item := range items[:min(len(items), listedByWhy)] {
		print(item)
	}
	if len(items) > listedByWhy {
		fmt.Fprintf(out, "  and %d more, which --json lists\n", len(items)-listedByWhy)
	}
}

func (a dagAnswer) print(out io.Writer) {
	if a.Run == nil {
		fmt.Fprintf(out, "%s: no run has ended yet\n", a.DAG)
	} else {
		fmt.Fprintln(out, a.DAG)
		printEnd(out, *a.Run, "")
	}
	for _, task := range a.Tasks {
		fmt.Fprintln(out)
		printTask(out, task, false)
	}
}

func printFact(out io.Writer, label string, values ...string) {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(out, "  %-9s %s\n", label, strings.ReplaceAll(strings.TrimSpace(value), "\n", "\n            "))
		}
	}
}

func printEnd(out io.Writer, end coverage.End, try string) {
	printFact(out, "run", end.RunID+try)
	printFact(out, "event", fmt.Sprintf("%s at %s; %s", end.Event, end.At.Format(time.RFC3339), end.Fate))
	printFact(out, "policy", end.Policy...)
}

func printTask(out io.Writer, task *coverage.Task, withSQL bool) {
	fmt.Fprintf(out, "%s.%s (%s): %s\n", task.DAG, task.ID, task.Operator, task.Verdict)
	try := fmt.Sprintf(", try %d", task.Try)
	if task.MapIndex >= 0 {
		try += fmt.Sprintf(", map index %d", task.MapIndex)
	}
	printEnd(out, task.End, try)
	printFact(out, "evidence", task.Evidence)
	printDatasets := func(label string, ids []lineage.DatasetID) {
		for _, id := range ids {
			printFact(out, label, id.Namespace+" "+id.Name)
		}
	}
	printDatasets("reads", task.Inputs)
	printDatasets("writes", task.Outputs)
	printFact(out, "note", task.Notes...)
	for i, gap := range task.Gaps {
		printFact(out, "missing", gap.Reason)
		if i+1 == len(task.Gaps) || task.Gaps[i+1].Remedy != gap.Remedy {
			printFact(out, "remedy", gap.Remedy.Action+". "+gap.Remedy.How)
		}
	}
	if withSQL {
		printFact(out, "sql", task.SQL...)
	}
}
