// Package arena hands out zeroed values from blocks that are reused, so that
// analysing a script allocates little beyond its result.
package arena

const blockSize = 256

// Arena allocates values of one type. The zero value is ready.
type Arena[T any] struct {
	blocks [][]T
	next   int // the first block not yet in use
	free   []T
}

// New returns a zeroed value, valid until Reset.
func (a *Arena[T]) New() *T { return &a.Slice(1)[0] }

// Slice returns n zeroed values with no spare capacity, valid until Reset.
func (a *Arena[T]) Slice(n int) []T {
	if n > len(a.free) {
		if n > blockSize {
			return make([]T, n)
		}
		if a.next == len(a.blocks) {
			a.blocks = append(a.blocks, make([]T, blockSize))
		}
		a.free = a.blocks[a.next]
		a.next++
	}
	values := a.free[:n:n]
	a.free = a.free[n:]
	return values
}

// Append is the built-in append, growing within the arena.
func (a *Arena[T]) Append(values []T, value T) []T {
	if len(values) == cap(values) {
		grown := a.Slice(max(2*len(values), 2))
		values = grown[:copy(grown, values)]
	}
	return append(values, value)
}

// Reset takes back all values.
func (a *Arena[T]) Reset() {
	for i, block := range a.blocks[:a.next] {
		if i == a.next-1 {
			block = block[:blockSize-len(a.free)]
		}
		clear(block)
	}
	a.next, a.free = 0, nil
}
