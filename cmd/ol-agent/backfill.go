package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/pipeline"
)

func init() { commands = append(commands, newBackfillCommand) }

func newBackfillCommand() *cobra.Command {
	var query airflow.Query
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "backfill",
		Short: "Send the lineage of past runs",
		Long: "Send the lineage of past runs, oldest first, and exit once it is delivered. It skips what\n" +
			"the state remembers sending, so it can be stopped and run again, also beside 'ol-agent run'.\n\n" +
			"A TIME is a date, a date and a time (UTC unless it has an offset), or an age such as 36h or 7d.\n" +
			"It is compared with when a run ran, and not with its logical date.",
		Example: "  ol-agent backfill\n  ol-agent backfill --since 2026-12-01 --dag daily_orders",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !query.Until.IsZero() && !query.Since.Before(query.Until) {
				return usageError{errors.New("--since must be before --until")}
			}
			return withAgent(cmd, func(a *agent) error {
				if a.switchedOff() {
					return nil
				}
				if err := a.assemble(cmd.Context()); err != nil {
					return err
				}
				if len(a.destinations) == 0 {
					return usageError{errors.New("no destination is set; " + howToSetDestination)}
				}
				result, err := a.backfill(cmd.Context(), query)
				if err != nil {
					return err
				}
				return a.reportBackfill(cmd, result, asJSON)
			})
		},
	}
	addSettingsFlags(cmd)
	cmd.Flags().Var((*timeFlag)(&query.Since), "since", "only runs that ended at this `TIME` or later, or have not ended")
	cmd.Flags().Var((*timeFlag)(&query.Until), "until", "only runs that started before this `TIME`")
	cmd.Flags().StringSliceVar(&query.DAGs, "dag", nil, "only the DAG with this `ID`; may be repeated")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts as JSON")
	return cmd
}

type backfillResult struct {
	pipeline.Progress
	SetAside int     `json:"setAside"`
	Seconds  float64 `json:"seconds"`
}

func (a *agent) backfill(ctx context.Context, query airflow.Query) (result backfillResult, err error) {
	began := time.Now()
	asideBefore, err := a.countSetAside(ctx)
	if err != nil {
		return result, err
	}
	bar := progressbar.DefaultSilent(-1)
	if isatty.IsTerminal(os.Stderr.Fd()) {
		total, err := a.source.Count(ctx, query)
		if err != nil {
			return result, err
		}
		bar = progressbar.NewOptions(max(total, 1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("DAG runs"),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	working, stop := context.WithCancel(ctx)
	group, working := errgroup.WithContext(working)
	group.Go(func() error { return a.dispatcher.Run(working) })
	group.Go(func() error {
		defer stop()
		err := a.pipeline.Backfill(working, query, func(progress pipeline.Progress) {
			result.Progress = progress
			_ = bar.Set(min(progress.Runs, bar.GetMax()))
		})
		if err != nil {
			return err
		}
		return a.dispatcher.AwaitDelivered(working)
	})
	err = group.Wait()
	if _ = bar.Clear(); ctx.Err() != nil {
		return result, errors.New("interrupted; run the same command again to go on")
	} else if err != nil {
		return result, err
	}
	asideAfter, err := a.countSetAside(ctx)
	result.SetAside, result.Seconds = max(0, asideAfter-asideBefore), time.Since(began).Seconds()
	return result, err
}

func (a *agent) countSetAside(ctx context.Context) (total int, err error) {
	counts, err := a.store.CountRejected(ctx)
	for _, count := range counts {
		total += count
	}
	return total, err
}

func (a *agent) reportBackfill(cmd *cobra.Command, result backfillResult, asJSON bool) error {
	if asJSON {
		if err := printJSON(cmd, result); err != nil {
			return err
		}
	}
	if result.Runs == 0 {
		a.log.Warn().Msg("no DAG run matches")
	}
	a.log.Info().Int("runs", result.Runs).Int("events", result.Events).Str("took", fmt.Sprintf("%.1fs", result.Seconds)).Msg("the backfill is done")
	if result.SetAside > 0 {
		return fmt.Errorf("events refused and set aside: %d; see 'ol-agent outbox list'", result.SetAside)
	}
	return nil
}

// timeFlag is a moment as people type it.
type timeFlag time.Time

func (*timeFlag) Type() string   { return "time" }
func (*timeFlag) String() string { return "" }

func (f *timeFlag) Set(text string) error {
	text = strings.TrimSpace(text)
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days int
		days, err = strconv.Atoi(number)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err == nil && age > 0 {
		*f = timeFlag(time.Now().Add(-age))
		return nil
	}
	text = strings.NewReplacer("/", "-", " UTC", "Z", " +", "+", " -", "-", " ", "T").Replace(strings.ToUpper(text))
	for _, day := range []string{"2006-1-2", "20060102"} {
		for _, clock := range []string{"", "T15:04", "T15:04:05", "T150405"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
				if at, err := time.Parse(day+clock+zone, text); err == nil {
					*f = timeFlag(at)
					return nil
				}
			}
		}
	}
	return errors.New("write the year first, as 2026-12-01 or 2026-12-01T08:00:00+01:00, or an age such as 7d")
}
