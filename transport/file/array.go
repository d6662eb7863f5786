package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Array appends messages to a JSON array in a file. Each is a line that begins
// with its comma, and the last line is the closing bracket. Only that line is
// ever overwritten, so a torn write costs nothing that was delivered.
type Array struct {
	path  string
	mutex sync.Mutex
}

// NewArray does not touch the file yet.
func NewArray(path string) *Array { return &Array{path: path} }

// Send implements transport.Sender.
func (a *Array) Send(_ context.Context, batch []lineage.Message) []transport.Result {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return transport.All(batch, transport.ResultOf(classify(a.append(batch))))
}

func (a *Array) append(batch []lineage.Message) error {
	file, err := openLocked(a.path, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	start, empty, err := lastLineOfArray(file)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if start == 0 {
		text.WriteString("[\n")
	}
	for i, message := range batch {
		if i > 0 || !empty {
			text.WriteByte(',')
		}
		text.Write(message.Body)
		text.WriteByte('\n')
	}
	text.WriteByte(']')
	if err := file.Truncate(start); err != nil {
		return err
	}
	if _, err := file.WriteAt(text.Bytes(), start); err != nil {
		err = errors.Join(err, file.Truncate(start))
		if start > 0 {
			_, _ = file.WriteAt([]byte("]"), start) // Else the next batch closes it.
		}
		return err
	}
	return syncFile(file, start == 0)
}

// lastLineOfArray finds the closing bracket, or the torn line that has its
// place, and says whether no element precedes it.
func lastLineOfArray(file *os.File) (start int64, empty bool, err error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, false, err
	}
	const peek = 64
	head, tail := make([]byte, min(size, peek)), make([]byte, min(size, peek))
	_, errHead := file.ReadAt(head, 0)
	_, errTail := file.ReadAt(tail, size-int64(len(tail)))
	if err := errors.Join(errHead, errTail); err != nil {
		return 0, false, err
	}
	if whole := string(bytes.Join(bytes.Fields(head), nil)); size < peek && (whole == "" || whole == "[" || whole == "[]") {
		return 0, true, nil
	}
	// An editor may have added a line break after the bracket.
	if trimmed := bytes.TrimRight(tail, "\r\n"); bytes.HasSuffix(trimmed, []byte("\n]")) {
		size -= int64(len(tail) - len(trimmed))
	} else if bytes.HasSuffix(trimmed, []byte("]")) && len(trimmed) < len(tail) {
		head = nil
	}
	if !bytes.HasPrefix(head, []byte("[\n")) && !bytes.HasPrefix(head, []byte("[\r\n")) {
		return 0, false, transport.Fail(transport.Hold, fmt.Errorf("%s holds something other than a JSON array with its brackets on lines of their own: move it away", file.Name()))
	}
	start, err = lineStart(file, size)
	return start, start <= int64(len("[\r\n")), err
}

// Limits implements transport.Sender.
func (*Array) Limits() transport.Limits { return limits }

// Check implements transport.Sender.
func (a *Array) Check(context.Context) error { return CheckWritable(a.path) }

// Close implements transport.Sender.
func (*Array) Close() error { return nil }
