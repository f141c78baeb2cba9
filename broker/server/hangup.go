package server

import (
	"errors"
	"os"
	"time"
)

// hangupWatchDelay spares quick requests and ordinary long polls the cost of a
// second goroutine.
const hangupWatchDelay = time.Second

// hangupWatch notices a client that leaves while its request is waiting. A
// client chooses how long a poll or a join waits, so without this a dead
// connection could linger for weeks.
type hangupWatch struct {
	connection *connection
	timer      *time.Timer
	started    chan struct{}
	ended      chan struct{}
	// keepsFrame is set for a request whose memory stays in use while it waits.
	keepsFrame bool
}

// arm lends the connection's reader, read deadline, lease and permit to the watch until disarm.
func (w *hangupWatch) arm(keepsFrame bool) {
	w.keepsFrame = keepsFrame
	if w.timer == nil {
		w.started, w.ended = make(chan struct{}, 1), make(chan struct{}, 1)
		w.timer = time.AfterFunc(hangupWatchDelay, w.watch)
		return
	}
	w.timer.Reset(hangupWatchDelay)
}

func (w *hangupWatch) disarm() {
	if w.timer.Stop() {
		return
	}
	<-w.started
	if w.connection.readDeadline.moveTo(time.Unix(1, 0)) != nil {
		w.connection.cancel()
	}
	<-w.ended
}

// watch reads ahead, consuming nothing, until the buffer is full or a read fails.
func (w *hangupWatch) watch() {
	c := w.connection
	// What the request waits for may need that memory.
	if w.keepsFrame {
		c.lease.park()
	} else {
		c.lease.release()
	}
	c.permit.release()
	err := c.readDeadline.moveTo(time.Time{})
	w.started <- struct{}{}
	if c.reader.Buffered() == 0 {
		c.resizeBuffer(readBufferBytes) // to see past further requests
	}
	if err == nil {
		_, err = c.reader.Peek(c.reader.Size())
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.cancel()
	}
	w.ended <- struct{}{}
}
