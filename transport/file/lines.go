package file

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// Lines appends each message to one file as a line. It opens the file for each
// batch, so the file can be rotated.
type Lines struct {
	path   string
	mutex  sync.Mutex
	buffer []byte
}

// NewLines does not touch the file yet.
func NewLines(path string) *Lines { return &Lines{path: path} }

// Send implements transport.Sender.
func (l *Lines) Send(_ context.Context, batch []lineage.Message) []transport.Result {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return transport.All(batch, transport.ResultOf(classify(l.append(batch))))
}

func (l *Lines) append(batch []lineage.Message) error {
	if info, err := os.Stat(l.path); err == nil && !info.Mode().IsRegular() {
		return l.writeToDevice(batch)
	}
	file, err := openLocked(l.path, os.O_APPEND)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := mendLastLine(file)
	if err != nil {
		return err
	}
	if err := l.write(file, batch); err != nil {
		return errors.Join(err, file.Truncate(size))
	}
	return syncFile(file, size == 0)
}

// writeToDevice serves /dev/stdout and named pipes. A pipe that nobody reads
// fails instead of blocking.
func (l *Lines) writeToDevice(batch []lineage.Message) error {
	device, err := os.OpenFile(l.path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	return l.write(device, batch)
}

// write ends every call of Write at the end of a line, so that the lines of
// another appender fall between ours.
func (l *Lines) write(to io.Writer, batch []lineage.Message) error {
	const chunk = 256 << 10
	buffer := l.buffer[:0]
	for i, message := range batch {
		buffer = append(append(buffer, message.Body...), '\n')
		if len(buffer) >= chunk || i == len(batch)-1 {
			if _, err := to.Write(buffer); err != nil {
				return err
			}
			buffer = buffer[:0]
		}
	}
	l.buffer = buffer
	return nil
}

// mendLastLine makes the file end at the end of a line, and returns its size.
// It removes the beginning of a JSON object, and keeps any other text.
func mendLastLine(file *os.File) (int64, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	start, err := lineStart(file, size)
	if err != nil || start == size {
		return size, err
	}
	line := bufio.NewReader(io.NewSectionReader(file, start, size-start))
	// A power cut can leave zeros where the data was to go.
	first, _ := line.Peek(1)
	last := []byte{0}
	if _, err := file.ReadAt(last, size-1); err != nil {
		return 0, err
	}
	if last[0] == 0 || string(first) == "{" && errors.Is(json.NewDecoder(line).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
		return start, file.Truncate(start)
	}
	_, err = file.WriteString("\n")
	return size + 1, err
}

// lineStart returns the offset that follows the last line break before end.
func lineStart(file *os.File, end int64) (int64, error) {
	block := make([]byte, 4096)
	for end > 0 {
		start := max(0, end-int64(len(block)))
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:end-start], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}

// Limits implements transport.Sender.
func (*Lines) Limits() transport.Limits { return limits }

// Check implements transport.Sender.
func (l *Lines) Check(context.Context) error { return CheckWritable(l.path) }

// Close implements transport.Sender.
func (*Lines) Close() error { return nil }
