// Package airflow holds all that the agent knows of how Airflow stores things.
// It only reads: short transactions, by index, with no table, trigger or lock
// of its own. What it returns is the same for every Airflow version, and is not
// yet masked.
package airflow

import (
	"context"
	"errors"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Source is a view of one Airflow. It is safe for concurrent use.
type Source interface {
	Info(ctx context.Context) (Info, error)
	// Changes names the runs that are open, and those that were created or
	// touched by hand since the cursor. It may name a run that has not changed.
	Changes(ctx context.Context, cursor string) (Changes, error)
	// List pages through runs. The last page has an empty next position.
	List(ctx context.Context, query Query, position string) (runs []RunRef, next string, err error)
	Count(ctx context.Context, query Query) (int, error)
	// Summaries tells cheaply whether runs have changed. A deleted run is absent.
	Summaries(ctx context.Context, runs []RunRef) (map[int64]Summary, error)
	// Runs reads runs and their tries as of one moment. A deleted run is absent.
	Runs(ctx context.Context, runs []RunRef) ([]lineage.RunRows, error)

	// Versions finds the stored definitions. One that is gone is absent.
	Versions(ctx context.Context, dags []DAGRef) (map[DAGRef]Version, error)
	// DAG reads a definition, or fails with ErrUnreadable.
	DAG(ctx context.Context, version Version) (*lineage.DAG, error)
	// Code returns the text of a DAG's file, if any, and when it was stored.
	Code(ctx context.Context, version Version) (string, time.Time, error)
	// Recall adds what Airflow keeps beside the rows of tries: rendered fields,
	// the asset events that they sent, and a sensor's first poke.
	Recall(ctx context.Context, reports []*lineage.Report) error

	// String names the source for people, without credentials.
	String() string
	Close() error
}

// ErrUnreadable marks a definition that no retry will make readable.
var ErrUnreadable = errors.New("the serialized DAG cannot be read")

// SetupError is a failure that needs a person: a wrong address or password, a
// missing grant, a database that is not Airflow's. Any other error may pass.
type SetupError struct {
	Cause  string
	Remedy string
}

func (e *SetupError) Error() string { return e.Cause + "; " + e.Remedy }

// Info describes an Airflow at one moment.
type Info struct {
	// Identity stays the same across upgrades, replicas and moves.
	Identity string
	// Version is the oldest release that the source could belong to.
	Version string
	// Warning is set for a release newer than those that the agent knows.
	Warning string
	// Now is read from Airflow's side, since the agent's clock may be off.
	Now time.Time
	// LastKey is no lower than the key of any run that exists.
	LastKey int64
	// Cursor makes Changes begin at this moment.
	Cursor string
	// Exhaustive is set if Changes misses nothing, so that no sweep is needed.
	Exhaustive bool
}

// RunRef points at a DAG run.
type RunRef struct {
	Key          int64
	DAGID, RunID string
}

// Changes is one poll's answer.
type Changes struct {
	Runs   []RunRef
	Cursor string
	// More is set when the answer was cut short.
	More bool
}

// Query selects the runs that were under way at some time between Since and
// Until. Its zero values select everything, oldest first.
type Query struct {
	Since, Until time.Time
	DAGs         []string
	NewestFirst  bool
	// Latest keeps only the newest finished run of each DAG.
	Latest bool
	// Limit is the size of a page.
	Limit int
}

// Summary condenses a run and its task instances.
type Summary struct {
	// Fingerprint equals that of the run's RunRows. It changes with any state
	// that is reported, and not with heartbeats.
	Fingerprint int64
	Tries       int
	Open        bool
	UpdatedAt   time.Time
}

// DAGRef points at a definition. With no VersionID, it means the newest one.
type DAGRef struct{ DAGID, VersionID string }

// Version is a definition as it is stored now.
type Version struct {
	DAGRef
	Hash                      string
	StoredAt                  time.Time
	Number                    int
	BundleName, BundleVersion string
}
