package state

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/ol-agent/ol-agent/lineage"
)

// A parcel is closed past this size, so that any one is quick to load.
const parcelBytes = 512 << 10

// Lane says where messages are going, and what they are about.
type Lane struct {
	Destination string
	DAGID       string
	RunKey      int64
}

// Parcel is a row of the outbox: consecutive messages of one DAG run for one
// destination. They repeat each other so much that they are stored compressed
// together. Its bytes never change.
type Parcel struct {
	Lane
	// History marks a backfill's messages, which give way to live ones.
	History  bool
	Messages int
	// Size is that of the messages before compression.
	Size int

	Sequence int64
	body     []byte
}

var scratch = sync.Pool{New: func() any { return new([2][]byte) }}

// Pack turns messages into parcels.
func Pack(lane Lane, history bool, messages []lineage.Message) (parcels []Parcel) {
	for len(messages) > 0 {
		parcel := Parcel{Lane: lane, History: history}
		for ; parcel.Messages < len(messages) && parcel.Size < parcelBytes; parcel.Messages++ {
			parcel.Size += len(messages[parcel.Messages].Body)
		}
		parcel.body = packMessages(messages[:parcel.Messages]...)
		parcels, messages = append(parcels, parcel), messages[parcel.Messages:]
	}
	return parcels
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// packMessages writes five length-prefixed fields for each message and a
// checksum of them all, and compresses that with Snappy.
func packMessages(messages ...lineage.Message) []byte {
	buffers := scratch.Get().(*[2][]byte)
	defer scratch.Put(buffers)
	plain := buffers[0][:0]
	for _, m := range messages {
		for _, field := range [...]string{m.Run, string(m.Event), m.Job, m.Key} {
			plain = append(binary.AppendUvarint(plain, uint64(len(field))), field...)
		}
		plain = append(binary.AppendUvarint(plain, uint64(len(m.Body))), m.Body...)
	}
	plain = binary.BigEndian.AppendUint32(plain, crc32.Checksum(plain, castagnoli))
	buffers[0], buffers[1] = plain, s2.EncodeSnappy(buffers[1][:cap(buffers[1])], plain)
	return slices.Clone(buffers[1])
}

func unpackMessages(body []byte) (messages []lineage.Message, err error) {
	plain, err := s2.Decode(nil, body)
	end := len(plain) - crc32.Size
	if err != nil || end < 0 || crc32.Checksum(plain[:end], castagnoli) != binary.BigEndian.Uint32(plain[end:]) {
		return nil, errDamaged
	}
	field := func() []byte {
		length, n := binary.Uvarint(plain)
		value := plain[n : n+int(length) : n+int(length)]
		plain = plain[n+int(length):]
		return value
	}
	for len(plain) > crc32.Size {
		messages = append(messages, lineage.Message{
			Run: string(field()), Event: lineage.EventType(field()), Job: string(field()), Key: string(field()), Body: field(),
		})
	}
	return messages, nil
}
