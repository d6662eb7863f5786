// Package tasklog reads what Airflow's own code wrote into a try's log: the SQL
// that operators and hooks ran, and the exception. It ignores what a task
// prints and what other tries wrote. Bind parameters do not leave this package.
package tasklog

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// The limits on what is kept of one log. The log itself may have any size.
const (
	MaxRecordBytes = 16 << 20
	MaxStatements  = 1000
	MaxSQLBytes    = 32 << 20
)

// ErrMissing is a log that is not there, or that holds nothing of the try yet.
var ErrMissing = errors.New("no log of the try")

// ErrUnreachable is a log that no later attempt will find either.
var ErrUnreachable = errors.New("the log cannot be reached")

// Store is a place where logs are.
type Store interface {
	// OpenLog returns the logs that may hold the try's records, one after another.
	OpenLog(ctx context.Context, run *lineage.DAGRun, try *lineage.Try) (io.ReadCloser, error)
}

// Log is what was found of one try.
type Log struct {
	// Executed holds what an operator said that it runs: its field sql.
	Executed   []string
	Statements []Statement
	// Connections names those that the task fetched, in order. Airflow 3.1 and
	// later log them only at debug level.
	Connections []string
	Failure     *lineage.Failure
	// Finished says that the log goes on past the task's own code.
	Finished bool
	// Omitted says what a limit or an ambiguity has cost.
	Omitted []string
}

// Statement is SQL that a hook ran.
type Statement struct {
	SQL string
	// Hook is the hook's class path. Airflow 2 does not log it.
	Hook string
	// Fetched is how many of the log's Connections came before the statement.
	Fetched int
}

// Window tells a try's records from those of an earlier run with the same id.
type Window struct {
	InstanceID  string
	From, Until time.Time
}

// WindowOf returns the window of a try. It stays open while the try runs.
func WindowOf(try *lineage.Try) Window {
	// Airflow 2 logs whole milliseconds.
	window := Window{InstanceID: try.InstanceID, From: try.StartedAt.Truncate(time.Millisecond)}
	// A running retry can still show the end of the try before.
	if try.State != "running" && try.EndedAt.After(try.StartedAt) {
		window.Until = try.EndedAt
	}
	return window
}

// Fetch reads a try's log from the first store that has it.
func Fetch(ctx context.Context, stores []Store, run *lineage.DAGRun, try *lineage.Try) (*Log, error) {
	failure := ErrUnreachable
	for _, store := range stores {
		log, err := fetchFrom(ctx, store, run, try)
		if err == nil {
			return log, nil
		}
		if errors.Is(failure, ErrUnreachable) || !errors.Is(err, ErrUnreachable) {
			failure = err
		}
	}
	return nil, failure
}

func fetchFrom(ctx context.Context, store Store, run *lineage.DAGRun, try *lineage.Try) (*Log, error) {
	stream, err := store.OpenLog(ctx, run, try)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return Read(ctx, stream, WindowOf(try))
}
