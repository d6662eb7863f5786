package lineage

import "time"

// Verdict says what to do with a report whose evidence has been looked for.
type Verdict int

// The verdicts.
const (
	// Settled means that no more evidence will come.
	Settled Verdict = iota
	// Wait holds the report, and its DAG run's end, until the next inquiry.
	Wait
	// Late lets the report go as it is, and keeps it for further inquiries.
	Late
)

// Inquiry asks for the evidence of a try that may not be there yet.
type Inquiry struct {
	Report *Report
	// Waited is the time since the transition was first read.
	Waited time.Duration
	// Sent is set once a Late report has gone out. It goes out again if evidence is Added.
	Sent bool
	// Final is set when there will be no further inquiry, as in a backfill.
	Final bool

	// The answer. Again is the time until the next inquiry.
	Verdict Verdict
	Added   bool
	Again   time.Duration
}
