package file

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
)

// maxJobName leaves room for the rest of a file's name.
const maxJobName = 150

var unsafeInName = regexp.MustCompile(`[^\pL\pN_.-]`)

// Each writes each event to a file of its own, named after the time. A file
// appears whole, and names sort in the order of sending.
type Each struct {
	prefix string
	// debug indents the event, and adds its job and type to the name.
	debug bool
	mutex sync.Mutex
	last  time.Time
}

// Send implements transport.Sender.
func (e *Each) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	results := transport.OneByOne(batch, func(message lineage.Message) transport.Result {
		if err := ctx.Err(); err != nil {
			return transport.ResultOf(err)
		}
		return transport.ResultOf(classify(e.write(message.Body)))
	})
	if err := syncFolder(e.prefix + "-"); err != nil {
		return transport.All(batch, transport.ResultOf(classify(err)))
	}
	return results
}

func (e *Each) write(event []byte) error {
	e.last = lineage.Later(time.Now().Truncate(time.Microsecond), e.last.Add(time.Microsecond))
	name := e.prefix + e.last.Format("-20060102-150405.000000.json")
	var content bytes.Buffer
	if e.debug && json.Indent(&content, event, "", "  ") == nil {
		job := unsafeInName.ReplaceAllString(gjson.GetBytes(event, "job.name").String(), "__")
		job = strings.ToValidUTF8(job[:min(len(job), maxJobName)], "")
		kind := unsafeInName.ReplaceAllString(gjson.GetBytes(event, "eventType").String(), "__")
		name = fmt.Sprintf("%s-%s-%s-%s.json", e.prefix, e.last.Format("060102T150405.000000"), job, kind)
	} else {
		content.Write(event)
	}
	content.WriteByte('\n')

	aside, err := os.OpenFile(e.asidePath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	_, err = content.WriteTo(aside)
	if err := errors.Join(err, aside.Sync(), aside.Close()); err != nil {
		return errors.Join(err, os.Remove(aside.Name()))
	}
	return os.Rename(aside.Name(), name)
}

// asidePath is hidden from a pattern that starts with the prefix. It is this
// process's own, since agents may share a folder.
func (e *Each) asidePath() string {
	folder, name := filepath.Split(e.prefix)
	return filepath.Join(folder, fmt.Sprintf(".%s.%s.part", name, writerID))
}

var writerID = rand.Text()[:8]

// Limits implements transport.Sender. Each file costs a sync.
func (*Each) Limits() transport.Limits {
	return transport.Limits{Messages: 128, Bytes: limits.Bytes, InFlight: 1}
}

// Check implements transport.Sender.
func (e *Each) Check(context.Context) error { return CheckWritable(e.asidePath()) }

// Close implements transport.Sender.
func (*Each) Close() error { return nil }
