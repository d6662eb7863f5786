package extraction

import (
	"encoding/binary"

	"github.com/ol-agent/ol-agent/lineage"
)

// packed is an answer on its way from a worker. Its outputs' column lineage is
// most of an answer, as hundreds of short strings that gob would reflect on and
// allocate one by one. Here they share one string.
type packed struct {
	Answer  answer
	Columns string
}

func pack(a answer) packed {
	var buffer []byte
	number := func(n int) { buffer = binary.LittleEndian.AppendUint32(buffer, uint32(n)) }
	text := func(s string) {
		number(len(s))
		buffer = append(buffer, s...)
	}
	sources := func(sources []lineage.ColumnSource) {
		number(len(sources))
		for i := range sources {
			for _, field := range sourceFields(&sources[i]) {
				text(*field)
			}
		}
	}
	for i := range a.Lineage.Outputs {
		if buffer == nil {
			buffer = make([]byte, 0, 4<<10)
		}
		output := &a.Lineage.Outputs[i]
		sources(output.Influences)
		number(len(output.Columns))
		for _, column := range output.Columns {
			text(column.Name)
			sources(column.Sources)
		}
		output.Columns, output.Influences = nil, nil
	}
	return packed{a, string(buffer)}
}

func (p packed) unpack() answer {
	rest := p.Columns
	take := func(n int) (taken string) {
		taken, rest = rest[:n], rest[n:]
		return taken
	}
	number := func() int { return int(binary.LittleEndian.Uint32([]byte(take(4)))) }
	sources := func() []lineage.ColumnSource {
		sources := sized[lineage.ColumnSource](number())
		for i := range sources {
			for _, field := range sourceFields(&sources[i]) {
				*field = take(number())
			}
		}
		return sources
	}
	for i := range p.Answer.Lineage.Outputs {
		output := &p.Answer.Lineage.Outputs[i]
		output.Influences = sources()
		output.Columns = sized[lineage.ColumnLineage](number())
		for j := range output.Columns {
			output.Columns[j] = lineage.ColumnLineage{Name: take(number()), Sources: sources()}
		}
	}
	return p.Answer
}

func sourceFields(s *lineage.ColumnSource) [5]*string {
	return [...]*string{&s.Namespace, &s.Name, &s.Column, &s.Type, &s.Subtype}
}

// sized is make, but gives nil for no elements.
func sized[T any](n int) []T {
	if n == 0 {
		return nil
	}
	return make([]T, n)
}
