package file

import (
	"context"
	"io"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Stream writes each message as a line to a writer that it does not own.
type Stream struct {
	Lines
	to io.Writer
}

// NewStream makes console from standard output, and noop from io.Discard.
func NewStream(to io.Writer) *Stream { return &Stream{to: to} }

// Send implements transport.Sender.
func (s *Stream) Send(_ context.Context, batch []lineage.Message) []transport.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return transport.All(batch, transport.ResultOf(s.write(s.to, batch)))
}

// Check implements transport.Sender.
func (*Stream) Check(context.Context) error { return nil }
