package server

import (
	"math/bits"
	"sync"
)

const (
	minPooledShift = 9
	maxPooledShift = 22
	maxPooledBytes = 1 << maxPooledShift
)

// buffer is memory on loan from the pools. Its content starts out arbitrary.
type buffer struct{ bytes []byte }

// pools[i] holds buffers with a capacity of 2^(minPooledShift+i).
var pools [maxPooledShift - minPooledShift + 1]sync.Pool

func sizeClass(size int) int {
	return max(bits.Len(uint(size-1)), minPooledShift) - minPooledShift
}

func newBuffer(size int) *buffer {
	if size > maxPooledBytes {
		return &buffer{bytes: make([]byte, size)}
	}
	class := sizeClass(size)
	if b, ok := pools[class].Get().(*buffer); ok {
		b.bytes = b.bytes[:size]
		return b
	}
	return &buffer{bytes: make([]byte, size, 1<<(class+minPooledShift))}
}

// resize returns a buffer of the given size that starts with b's content, and
// frees b, which may be nil.
func (b *buffer) resize(size int) *buffer {
	resized := newBuffer(size)
	if b != nil {
		copy(resized.bytes, b.bytes)
		b.free()
	}
	return resized
}

func (b *buffer) free() {
	if b != nil && cap(b.bytes) <= maxPooledBytes {
		pools[sizeClass(cap(b.bytes))].Put(b)
	}
}
