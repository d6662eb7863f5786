package facets

import (
	"crypto/sha1"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

// DAGRunID returns the provider's OpenLineage run id for a DAG run.
func DAGRunID(namespace string, run *lineage.DAGRun) string {
	return staticID(run.Instant(), namespace, run.DAGID, strconv.Itoa(run.ClearNumber))
}

// TryID returns the provider's OpenLineage run id for a try. The instance id
// counts only for a try in a task loop.
func TryID(namespace string, run *lineage.DAGRun, try lineage.TryKey, instanceID string) string {
	if try.Iteration != "" {
		if id, ok := canonicalUUID(instanceID); ok {
			return id
		}
	}
	return staticID(run.Instant(), namespace, run.DAGID, try.TaskID, strconv.Itoa(try.Number), strconv.Itoa(try.MapIndex))
}

// staticID is the client's generate_static_uuid of the parts joined by dots: a
// version 7 UUID whose random bits are a hash.
func staticID(instant time.Time, parts ...string) string {
	text := python.AppendISO(make([]byte, 0, 192), instant)
	for i, part := range parts {
		if i > 0 {
			text = append(text, '.')
		}
		text = append(text, part...)
	}
	hash := sha1.Sum(text)

	// The client multiplies a float, whose rounding moves some instants by a millisecond.
	seconds := float64(instant.UnixMicro()) / 1e6
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], uint64(int64(seconds*1000))<<16|0x7000|uint64(binary.BigEndian.Uint16(hash[:])>>4))
	tail := uint64(hash[1])<<60 | binary.BigEndian.Uint64(hash[2:])>>4
	binary.BigEndian.PutUint64(id[8:], tail&^(3<<62)|2<<62)
	return id.String()
}

func canonicalUUID(text string) (string, bool) {
	id, err := uuid.Parse(text)
	return id.String(), err == nil
}
