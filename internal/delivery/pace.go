package delivery

import (
	"math"
	"math/rand/v2"
	"time"
)

// pace holds the timings of retries.
type pace struct {
	first time.Duration
	// A message waits longer than its destination, so that others get a turn.
	messageCap, destinationCap time.Duration
	retryAfterCap              time.Duration
	// strikeGap separates the last attempts at a message that fails while another passes.
	strikeGap time.Duration
	// resendEnd is how long a START that is in doubt is given to arrive.
	resendEnd time.Duration
	// look is how often the outbox is read for what other processes have added.
	look time.Duration
}

var defaultPace = pace{
	first: 200 * time.Millisecond, messageCap: 15 * time.Second, destinationCap: 5 * time.Second,
	retryAfterCap: 5 * time.Minute, strikeGap: 3 * time.Second, resendEnd: time.Minute, look: 500 * time.Millisecond,
}

const (
	// After this many failures in a row, a destination is tried a batch at a time.
	outageFailures = 3
	// After this many failures of one message, each attempt at it follows a
	// redelivery, which shows whether the backend takes others.
	suspectFailures = 10
	// A message is set aside once it has failed this often right after another passed.
	maxStrikes = 5
)

// backOff is the jittered wait after a number of failures.
func (p pace) backOff(failures int, limit time.Duration) time.Duration {
	wait := min(float64(p.first)*math.Pow(1.6, float64(failures-1)), float64(limit))
	return time.Duration(wait * (0.75 + rand.Float64()/4))
}
