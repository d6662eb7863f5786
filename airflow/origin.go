package airflow

import (
	"cmp"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// MaxAncestors bounds a chain of runs that trigger each other.
const MaxAncestors = 16

// Origin is a task instance that an asset event or an XCom names. InstanceID is
// empty where Airflow does not record it.
type Origin struct {
	TaskID, InstanceID string
	MapIndex           int
	At                 time.Time
}

// Resolve picks the try that was the latest when the origin acted.
func (o Origin) Resolve(rows *lineage.RunRows) (*lineage.TryRef, *lineage.Try) {
	var best *lineage.Try
	for i := range rows.Tries {
		try := &rows.Tries[i]
		if o.InstanceID != "" && try.InstanceID == o.InstanceID {
			best = try
			break
		}
		ran := try.TaskID == o.TaskID && try.MapIndex == o.MapIndex && !try.StartedAt.IsZero() && !try.StartedAt.After(o.At)
		// A try that has not started yet shows the dates of the one before.
		if ran && (best == nil || cmp.Or(try.StartedAt.Compare(best.StartedAt), best.Number-try.Number) > 0) {
			best = try
		}
	}
	if best == nil {
		return &lineage.TryRef{Run: &rows.Run, TryKey: lineage.TryKey{TaskID: o.TaskID, MapIndex: o.MapIndex}}, nil
	}
	return &lineage.TryRef{Run: &rows.Run, TryKey: best.TryKey, InstanceID: best.InstanceID}, best
}

// SentBy says whether an asset event of the try's task is the try's own.
func (o Origin) SentBy(try *lineage.Try) bool {
	if o.InstanceID != "" {
		return o.InstanceID == try.InstanceID
	}
	// The event commits with the try's end: any further off is another try's.
	return o.MapIndex == try.MapIndex && !o.At.Before(try.StartedAt) && (!try.Archived || o.At.Before(try.EndedAt.Add(2*time.Second)))
}
