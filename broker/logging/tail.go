package logging

import (
	"bytes"
	"sync"
)

// keptLogBytes is the least of the log's end that is kept. At most twice that is.
const keptLogBytes = 128 << 10

// Tail keeps the end of a log, for a test that fails.
type Tail struct {
	mu    sync.Mutex
	text  []byte
	isCut bool
}

func (l *Tail) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, line...); len(l.text) > 2*keptLogBytes {
		start := bytes.LastIndexByte(l.text[:len(l.text)-keptLogBytes], '\n') + 1
		l.text, l.isCut = append(l.text[:0], l.text[start:]...), l.isCut || start > 0
	}
	return len(line), nil
}

func (l *Tail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCut {
		return "(earlier lines are left out)\n" + string(l.text)
	}
	return string(l.text)
}

// Forget drops what has been written so far.
func (l *Tail) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text, l.isCut = nil, false
}
