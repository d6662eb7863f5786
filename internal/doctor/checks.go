package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

const (
	checkTimeout = 20 * time.Second
	// The agent's wait for a try's log goes by Airflow's times.
	toleratedSkew = 30 * time.Second
)

// Airflow checks access, version and clock, and says whether Airflow can be read.
func (r *Report) Airflow(ctx context.Context, source airflow.Source) (airflow.Info, bool) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	before := time.Now()
	info, err := source.Info(ctx)
	if !r.Passes("airflow", Failure, err, "check the address, and that the server is up and admits this host") {
		return info, false
	}
	r.Add("airflow", OK, fmt.Sprintf("%s can be read; it is Airflow %s or later", source, info.Version), "")
	if info.Warning != "" {
		r.Add("airflow", Warning, info.Warning, "upgrade the agent when a release knows this Airflow")
	}
	if skew := max(before.Sub(info.Now), time.Until(info.Now)); skew > toleratedSkew {
		r.Add("clock", Warning, fmt.Sprintf("this machine's clock and Airflow's are %s apart", skew.Round(time.Second)),
			"synchronise them, or logs that come late may be missed")
	} else {
		r.Add("clock", OK, "this machine's clock agrees with Airflow's", "")
	}
	return info, true
}

// Connections checks that their sources can be read and decrypted.
func (r *Report) Connections(ctx context.Context, store *connections.Store) {
	var all []lineage.Connection
	var err error
	r.Quietly(func() { all, err = store.All(ctx) })
	causes := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // Only the outermost is taken apart.
		causes = joined.Unwrap()
	}
	for _, cause := range causes {
		r.Passes("connections", Warning, cause, "until it can be read, its datasets are not named and its secrets not masked")
	}
	var locked []string
	for _, connection := range all {
		if connection.ExtraEncrypted {
			locked = append(locked, connection.ID)
		}
	}
	if len(locked) > 0 {
		r.Add("connections", Warning, fmt.Sprintf("the extra of %s cannot be decrypted, such as %q", english.Plural(len(locked), "connection", ""), locked[0]),
			"set [core] fernet_key as Airflow has it; an extra holds Snowflake's account and BigQuery's project")
	} else if err == nil {
		r.Add("connections", OK, english.Plural(len(all), "connection", "")+" can be read", "")
	}
}

// Destination checks an address and its credentials.
func (r *Report) Destination(ctx context.Context, destination transport.Destination) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := destination.Sender.Check(ctx); err != nil {
		r.Add("destination", Failure, fmt.Sprintf("%s: %v", destination.Name, err),
			"check its address and credentials; a running agent keeps its events until it answers")
	} else {
		r.Add("destination", OK, destination.Name+" is ready", "")
	}
}

// NewState checks that a state could be made in a folder, and leaves none.
func (r *Report) NewState(folder string) {
	parent := folder
	for _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != filepath.Dir(parent); _, err = os.Stat(parent) {
		parent = filepath.Dir(parent)
	}
	probe, err := os.MkdirTemp(parent, ".ol-agent-")
	if err != nil {
		r.Add("state", Failure, fmt.Sprintf("%s cannot be made: %v", folder, errors.Unwrap(err)), "set --state to a folder that the agent may write")
		return
	}
	_ = os.Remove(probe)
	r.Add("state", OK, "the first start will make it in "+folder, "")
}

// State checks that a state can be written and belongs with the facts of Store.Claim.
func (r *Report) State(ctx context.Context, store *state.Store, facts map[string]string) {
	if !r.Passes("state", Failure, store.TryClaim(ctx, facts), "") {
		return
	}
	aside, err := store.CountRejected(ctx)
	if r.Passes("state", Failure, err, "") && len(aside) == 0 {
		r.Add("state", OK, "it can be written, and no event is set aside", "")
	}
	for destination, count := range aside {
		r.Add("state", Warning, fmt.Sprintf("%s refused %s", destination, english.Plural(count, "event", "")), "see 'ol-agent outbox list'")
	}
}
