package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/policy"
)

type policyQuestion struct {
	dag, task, operator, hook, dataset, authored string
	enableLineage                                bool
}

type policyAnswer struct {
	Emit            bool            `json:"emit"`
	Controls        map[string]bool `json:"controls"`
	ExcludeDatasets []string        `json:"exclude_datasets"`
	DatasetExcluded bool            `json:"dataset_excluded"`
	Reasons         []string        `json:"reasons"`
}

func newPolicyExplainCommand() *cobra.Command {
	var question policyQuestion
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain --dag DAG",
		Short: "Resolve the policy for a task or a DAG run, from the settings alone",
		Example: "  ol-agent policy explain --dag orders\n" +
			"  ol-agent policy explain --dag orders --task load --operator my.pkg.LoadOperator --dataset s3://bucket/tmp/part_1",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if question.operator != "" && question.task == "" {
				return usageError{errors.New("--operator needs --task")}
			}
			if err := policy.CheckAuthored([]byte(question.authored)); err != nil {
				return usageError{fmt.Errorf("--authored: %w", err)}
			}
			cfg, log, err := loadPolicySettings(cmd)
			if err != nil {
				return err
			}
			// The answer has what the audit log would say.
			rules, err := newPolicy(cfg, log.Level(max(log.GetLevel(), zerolog.WarnLevel)))
			if err != nil {
				return err
			}
			answer := question.answer(rules)
			if on := switches(cfg); !on.OpenLineage {
				answer.Emit = answer.Emit && on.DataHub
				answer.Reasons = slices.Insert(answer.Reasons, 0, on.Why)
			}
			if !asJSON {
				answer.print(cmd.OutOrStdout(), question.dataset)
				return nil
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetEscapeHTML(false)
			return encoder.Encode(answer)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&question.dag, "dag", "", "the DAG's `ID`")
	flags.StringVar(&question.task, "task", "", "the task's `ID`; without it, the answer is for the DAG run's events")
	flags.StringVar(&question.operator, "operator", "", "the task's operator, as module.`CLASS`")
	flags.StringVar(&question.hook, "hook", "", "the hook that reports the dataset, as module.`CLASS`")
	flags.StringVar(&question.dataset, "dataset", "", "a dataset to try against exclude_datasets, as `NAMESPACE/NAME`")
	flags.StringVar(&question.authored, "authored", "", "the overrides in the DAG's code, as a `JSON` object")
	flags.BoolVar(&question.enableLineage, "enable-lineage", false, "the DAG's code calls enable_lineage on it")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	_ = cmd.MarkFlagRequired("dag") // The flag exists.
	addConfigFlag(cmd)
	return cmd
}

func (q policyQuestion) answer(rules *policy.Policy) policyAnswer {
	authored := lineage.Authored{Enabled: &q.enableLineage, Policy: []byte(q.authored)}
	// With a hash, the DAG counts as readable, and the operator is taken as given.
	dag := &lineage.DAG{ID: q.dag, Hash: "given", Authored: authored}
	dot := strings.LastIndexByte(q.operator, '.')
	task := &lineage.Task{ID: q.task, Module: q.operator[:max(dot, 0)], Class: q.operator[dot+1:], Authored: authored}
	var controls lineage.Controls
	if q.task == "" {
		controls = rules.DAGRun(dag)
	} else {
		controls = rules.Task(dag, task)
	}
	answer := policyAnswer{
		Emit: controls.Emit,
		Controls: map[string]bool{
			"extract_operator_metadata": controls.ExtractOperatorMetadata,
			"include_source_code":       controls.IncludeSourceCode,
			"hook_lineage":              controls.HookLineage,
			"include_full_task_info":    controls.IncludeFullTaskInfo,
		},
		ExcludeDatasets: []string{},
		Reasons:         append([]string{}, controls.Reasons...),
	}
	if q.task != "" || q.dataset != "" {
		exclusion := rules.Exclusion(dag, task, q.hook)
		answer.ExcludeDatasets = exclusion.Patterns()
		answer.DatasetExcluded = q.dataset != "" && exclusion.Excludes(q.dataset)
		answer.Reasons = append(answer.Reasons, exclusion.Reasons...)
	}
	return answer
}

func (a policyAnswer) print(out io.Writer, dataset string) {
	const row = "%-27s%v\n"
	fmt.Fprintf(out, row, "emit", a.Emit)
	for _, name := range slices.Sorted(maps.Keys(a.Controls)) {
		fmt.Fprintf(out, row, name, a.Controls[name])
	}
	fmt.Fprintf(out, row, "exclude_datasets", fmt.Sprintf("%q", a.ExcludeDatasets))
	if dataset != "" {
		fmt.Fprintf(out, row, "dataset_excluded", a.DatasetExcluded)
	}
	fmt.Fprintln(out)
	if len(a.Reasons) == 0 {
		fmt.Fprintln(out, "No rule applies: these are the defaults.")
	}
	for _, reason := range a.Reasons {
		fmt.Fprintln(out, reason)
	}
}
