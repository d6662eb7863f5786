package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/policy"
)

func init() { commands = append(commands, newPolicyCommand) }

func readPolicy(cfg *config.Config, log zerolog.Logger) (*policy.Policy, error) {
	rules, err := policy.New(policy.Options{
		Rules:               cfg.String("openlineage", "emission_policy"),
		DisabledOperators:   cfg.List("openlineage", "disabled_for_operators"),
		DisableSourceCode:   cfg.Bool("openlineage", "disable_source_code"),
		IncludeFullTaskInfo: cfg.Bool("openlineage", "include_full_task_info"),
		SelectiveEnable:     cfg.Bool("openlineage", "selective_enable"),
		Log:                 log,
	})
	if err != nil {
		return nil, usageError{fmt.Errorf("%s %w", cfg.Describe("openlineage", "emission_policy"), err)}
	}
	return rules, nil
}

// newPolicy warns of the rules that it skips, and keeps its audit log in log.
func newPolicy(cfg *config.Config, log zerolog.Logger) (*policy.Policy, error) {
	rules, err := readPolicy(cfg, log)
	if err != nil {
		return nil, err
	}
	for _, problem := range rules.Skipped {
		log.Warn().Msg("emission_policy: " + problem)
	}
	for _, translation := range rules.Translated {
		log.Info().Msg("the older option " + translation)
	}
	return rules, nil
}

// reloadPolicy reads the settings again. Unlike at the start, a rule that would
// be skipped is an error: the caller has a valid policy to keep.
func reloadPolicy(cmd *cobra.Command, started *config.Config, log zerolog.Logger) (*policy.Policy, error) {
	cfg, err := loadSettings(cmd, "openlineage")
	if err != nil {
		return nil, err
	}
	if cfg.Path != started.Path && cfg.Path == "" {
		return nil, fmt.Errorf("%s is gone", started.Path)
	}
	rules, err := readPolicy(cfg, log)
	if err == nil && len(rules.Skipped) > 0 {
		return nil, fmt.Errorf("emission_policy: %s", rules.Skipped[0])
	}
	return rules, err
}

// loadPolicySettings leaves the database's settings alone, so that a policy can
// be checked where their _cmd cannot run.
func loadPolicySettings(cmd *cobra.Command) (*config.Config, zerolog.Logger, error) {
	cfg, err := loadSettings(cmd, "openlineage", "ol_agent", "datahub", "core")
	if err != nil {
		return nil, zerolog.Nop(), err
	}
	return cfg, newLogger(cfg, newMasker(cfg)), nil
}

func newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Check the emission policy, or see what it does to a task",
		Example: "  ol-agent policy check\n  ol-agent policy explain --dag orders --task load",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("policy needs a command: check or explain")}
		},
	}
	cmd.AddCommand(newPolicyCheckCommand(), newPolicyExplainCommand())
	return cmd
}

func newPolicyCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the rules; the status is 2 if any would be skipped",
		Example: "  ol-agent policy check --config airflow.cfg",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, log, err := loadPolicySettings(cmd)
			if err != nil {
				return err
			}
			rules, err := readPolicy(cfg, zerolog.Nop())
			if err != nil {
				return err
			}
			for _, conflict := range rules.Conflicts {
				log.Warn().Msg(conflict)
			}
			out := cmd.OutOrStdout()
			if asJSON {
				out = io.Discard
				if err := printJSON(cmd, map[string]any{
					"valid": rules.Rules, "skipped": append([]string{}, rules.Skipped...),
					"translated": append([]string{}, rules.Translated...), "conflicts": append([]string{}, rules.Conflicts...),
				}); err != nil {
					return err
				}
			}
			for _, line := range append(rules.Translated, rules.Skipped...) {
				fmt.Fprintln(out, line)
			}
			if on := switches(cfg); on.Why != "" {
				fmt.Fprintln(out, on.Why)
			}
			fmt.Fprintf(out, "%s: %d valid, %d skipped\n", cfg.Describe("openlineage", "emission_policy"), rules.Rules, len(rules.Skipped))
			if len(rules.Skipped) > 0 {
				return usageError{errReported}
			}
			return nil
		},
	}
	addConfigFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
