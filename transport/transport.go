// Package transport carries encoded messages to the backends that store
// lineage. A sender makes one attempt and says how each message fared: it never
// retries, and it reports Delivered only once the backend has the message.
package transport

import (
	"context"
	"errors"
	"time"

	"github.com/ol-agent/ol-agent/lineage"
)

// Destination is one place that reports go to, with a queue of its own.
type Destination struct {
	// Name keys the queue, so it is the same after a restart.
	Name string
	// Encoder is comparable: destinations that share one encode a report once.
	Encoder Encoder
	Sender  Sender
}

// Encoder turns a report into messages. It is safe for concurrent use.
type Encoder interface {
	Encode(*lineage.Report) ([]lineage.Message, error)
}

// Sender is a connection to one backend. It is safe for concurrent use.
type Sender interface {
	// Send tries the batch once, in order, and returns a result for each
	// message. After a Retry or a Hold the rest of the batch may be left
	// untried, with ErrNotTried. A Reject never stops it.
	Send(ctx context.Context, batch []lineage.Message) []Result
	Limits() Limits
	// Check tests the address and the credentials as far as it can without
	// writing lineage.
	Check(ctx context.Context) error
	Close() error
}

// Limits bound what a sender is given at once. All are positive. A message
// larger than Bytes goes in a batch of its own.
type Limits struct {
	Messages int
	Bytes    int
	// InFlight is the number of batches that may be under way together.
	InFlight int
}

// Outcome says what is to become of a message.
type Outcome int

// The zero Outcome is Retry, so that a result left unset loses nothing.
const (
	// Retry is a failure that may pass by itself. The message may have arrived.
	Retry Outcome = iota
	// Delivered means that the backend has stored the message.
	Delivered
	// Hold is a failure of the whole destination that needs a person, such as
	// a refused credential. The queue waits, and nothing is set aside.
	Hold
	// Reject is the backend's refusal of this message alone.
	Reject
)

func (o Outcome) String() string {
	return [...]string{"retry", "delivered", "hold", "reject"}[o]
}

// Result is how one message fared.
type Result struct {
	Outcome Outcome
	// Err is nil only for Delivered.
	Err error
	// RetryAfter is the wait that the backend asked for. The caller caps it.
	RetryAfter time.Duration
}

// ErrNotTried comes with Retry for a message that never left because an
// earlier one of its batch failed. It says nothing against the message.
var ErrNotTried = errors.New("not tried: an earlier message failed")

// All gives every message of a batch the same result.
func All(batch []lineage.Message, result Result) []Result {
	results := make([]Result, len(batch))
	for i := range results {
		results[i] = result
	}
	return results
}

// OneByOne sends a batch a message at a time, up to the first Retry or Hold.
func OneByOne(batch []lineage.Message, send func(lineage.Message) Result) []Result {
	results := All(batch, Result{Outcome: Retry, Err: ErrNotTried})
	for i, message := range batch {
		results[i] = send(message)
		if outcome := results[i].Outcome; outcome == Retry || outcome == Hold {
			break
		}
	}
	return results
}

// ResultOf is Delivered for a nil error, the result that a Failure carries, and
// Retry for any other error.
func ResultOf(err error) Result {
	if err == nil {
		return Result{Outcome: Delivered}
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return Result{Outcome: failure.Outcome, Err: err, RetryAfter: failure.RetryAfter}
	}
	return Result{Outcome: Retry, Err: err}
}

// Failure is an error that knows its outcome.
type Failure struct {
	Outcome    Outcome
	Err        error
	RetryAfter time.Duration
}

// Fail gives err an outcome, unless it is nil.
func Fail(outcome Outcome, err error) error {
	if err == nil {
		return nil
	}
	return &Failure{Outcome: outcome, Err: err}
}

// Blameless turns a Reject into a Hold, for the failure of something that comes
// before any message, such as a login.
func Blameless(err error) error {
	if ResultOf(err).Outcome == Reject {
		return Fail(Hold, err)
	}
	return err
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// Together sends a batch to a backend that gives one answer for all of it. A
// refused batch is halved until the messages at fault stand alone.
func Together(batch []lineage.Message, send func([]lineage.Message) error) []Result {
	result := ResultOf(send(batch))
	if result.Outcome != Reject || len(batch) < 2 {
		return All(batch, result)
	}
	first, second := batch[:len(batch)/2], batch[len(batch)/2:]
	results := Together(first, send)
	if outcome := results[len(first)-1].Outcome; outcome == Retry || outcome == Hold {
		return append(results, All(second, Result{Outcome: Retry, Err: ErrNotTried})...)
	}
	return append(results, Together(second, send)...)
}
