package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	// readBufferBytes holds a small request whole. Larger ones bypass it.
	readBufferBytes = 4 << 10
	// quietBufferBytes is that for a quiet connection, whose usual request is a heartbeat.
	quietBufferBytes = 256
	// loginTimeout keeps strangers from holding connections.
	loginTimeout = 30 * time.Second
)

// connection reads, runs and answers requests on one goroutine at a time, so the usual
// request crosses no channel. Only replies that wait for replication, and those
// behind them, go through the reply queue and its goroutine.
type connection struct {
	server  *Server
	conn    net.Conn
	reader  *bufio.Reader
	handler Handler
	ctx     context.Context
	cancel  context.CancelFunc
	// stopClosing ends the watch that closes conn when ctx ends.
	stopClosing func() bool
	slot        *slot
	hasSpoken   bool
	pace        pace

	// provenBytes is the frame size that this client has earned by sending
	// frames like it, so that a steady producer's bytes are read in place.
	provenBytes int

	readDeadline deadline

	head   protocol.FrameHead // of the request in hand
	lease  lease
	permit buildPermit
	reply  protocol.Reply
	sender sender
	queue  replyQueue
	hangup hangupWatch
}

// streamError marks a failure of the stream itself: the client left or fell
// silent. That is routine, unlike a request that cannot be served.
type streamError struct{ error }

func (e streamError) Unwrap() error { return e.error }

func newConnection(server *Server, conn net.Conn, handler Handler, slot *slot) *connection {
	c := &connection{
		server:  server,
		conn:    conn,
		reader:  bufio.NewReaderSize(conn, quietBufferBytes),
		handler: handler,
		lease:   lease{budget: server.budget},
		sender:  newSender(conn, server.options.IdleTimeout),
	}
	c.slot = slot
	c.ctx, c.cancel = context.WithCancel(context.WithValue(server.ctx, connectionKey{}, c))
	c.readDeadline.set = conn.SetReadDeadline
	c.queue.connection = c
	c.hangup.connection = c
	return c
}

// start serves the connection, and gives up its slot at the end. It may return before that.
func (c *connection) start() {
	c.stopClosing = context.AfterFunc(c.ctx, func() { c.conn.Close() })
	if err := c.serveLogin(); err != nil {
		c.end(err)
		return
	}
	c.serve()
}

// serve returns when the connection has ended, or has fallen quiet and moved to another goroutine.
func (c *connection) serve() {
	for {
		err := c.serveRequest()
		if err == nil {
			err = c.rest()
		}
		if err != nil {
			c.end(err)
			return
		}
		switch isBusy := c.pace.count(); {
		case c.reader.Buffered() > 0:
		case isBusy:
			c.resizeBuffer(readBufferBytes)
		case c.readDeadline.extend(c.server.options.IdleTimeout) == nil:
			c.resizeBuffer(quietBufferBytes)
			c.queue.retire()
			c.server.running.Go(c.awaitRequest)
			return
		}
	}
}

// resizeBuffer needs the buffer to be empty.
func (c *connection) resizeBuffer(bytes int) {
	if c.reader.Size() != bytes {
		c.reader = bufio.NewReaderSize(c.conn, bytes)
	}
}

// awaitRequest is where a quiet connection waits. It makes few calls, to fit the smallest stack.
func (c *connection) awaitRequest() {
	if _, err := c.reader.Peek(1); err != nil {
		c.end(streamError{err})
		return
	}
	c.serve()
}

func (c *connection) end(cause error) {
	c.report(cause)
	if _, gone := errors.AsType[streamError](cause); gone {
		c.cancel()
	}
	c.queue.close()
	c.stopClosing()
	c.cancel()
	c.conn.Close()
	c.server.quotas.leave(c.slot)
}

// serveLogin serves requests until the client has logged in, if it has to.
func (c *connection) serveLogin() (err error) {
	if c.handler.IsLoggedIn() {
		return nil
	}
	deadline := time.AfterFunc(loginTimeout, c.cancel)
	for err == nil && !c.handler.IsLoggedIn() {
		err = c.serveRequest()
	}
	if !deadline.Stop() {
		return fmt.Errorf("the client did not log in within %s", loginTimeout)
	}
	return err
}

func (c *connection) serveRequest() (err error) {
	defer recoverInto(&err)
	if c.head, err = c.readHead(); err != nil {
		return err
	}
	if !c.hasSpoken {
		c.server.quotas.heard(c.slot)
		c.hasSpoken = true
	}
	admission, err := c.handler.Admit(c.head)
	if err != nil {
		return err
	}
	defer c.lease.release()
	frame, err := c.readFrame(c.head.Size)
	if err != nil {
		return err
	}
	defer frame.free()
	decodeBytes, err := c.handler.Weigh(frame.bytes)
	if err != nil {
		return err
	}
	if err := c.lease.take(c.ctx, decodeBytes); err != nil {
		return streamError{err}
	}
	if err := c.handler.Decode(frame.bytes); err != nil {
		return err
	}
	defer c.reply.Reset()
	if admission.Pipelined {
		return c.runPipelined()
	}
	return c.runAlone(c.handler.AnswersAtLength())
}

// rest holds a throttled client back, while it holds no memory.
func (c *connection) rest() error {
	for pause := c.handler.Pause(); pause > 0; pause = c.handler.Pause() {
		if wait.Sleep(c.ctx, pause) != nil {
			return streamError{c.ctx.Err()}
		}
	}
	return nil
}

// runPipelined lets a request overtake the waits of earlier ones, but not their replies.
func (c *connection) runPipelined() error {
	var finish Finish
	var err error
	if c.handler.WaitsInRun() {
		finish, err = c.runWatched(true)
	} else {
		finish, err = c.handler.Run(c.ctx, &c.reply)
	}
	c.lease.release()
	switch {
	case err != nil:
		return err
	case finish != nil:
		c.queue.push(finish)
	case c.queue.isEmpty():
		return c.sender.send(&c.reply)
	case c.reply.Size() > 0:
		ready := c.reply
		c.reply = protocol.Reply{}
		c.queue.push(func(_ context.Context, reply *protocol.Reply) error {
			*reply = ready
			return nil
		})
	}
	return nil
}

// runAlone gives the request Kafka's semantics: it sees the full effect of every
// request before it, and none after it starts until it is answered.
func (c *connection) runAlone(isLong bool) (err error) {
	if !isLong || !c.queue.isEmpty() {
		c.lease.release() // a request that waits must not hold memory that others wait for
	}
	c.queue.drain()
	if isLong {
		if c.permit, err = c.server.longReplies.awaitPermit(c.ctx, c.head.Key); err != nil {
			return streamError{err}
		}
		defer c.permit.release()
	}
	_, err = c.runWatched(false)
	c.lease.release()
	if _, isFarewell := errors.AsType[farewellError](err); err != nil && !isFarewell {
		return err
	}
	if isLong {
		return cmp.Or(err, c.sendLong())
	}
	return cmp.Or(err, c.sender.send(&c.reply))
}

// runWatched runs a request that may wait, and cancels it if the client leaves meanwhile.
func (c *connection) runWatched(keepsFrame bool) (Finish, error) {
	c.hangup.arm(keepsFrame)
	defer c.hangup.disarm()
	finish, err := c.handler.Run(c.ctx, &c.reply)
	if c.ctx.Err() != nil {
		// The handler was cut short, so its answer is not the true outcome.
		return nil, streamError{c.ctx.Err()}
	}
	return finish, err
}

// report logs why the connection ends. Clients see only EOF, so this line is
// all that a user has to go on.
func (c *connection) report(err error) {
	logger, client := c.server.options.Logger, zap.Stringer("client", c.conn.RemoteAddr())
	if _, routine := errors.AsType[streamError](err); routine {
		logger.Debug("connection ended", client, zap.Error(err))
		return
	}
	fields := []zap.Field{client, zap.Error(err)}
	if _, foreign := errors.AsType[foreignProtocolError](err); !foreign {
		fields = append(fields, zap.String("client_id", c.handler.ClientID()),
			zap.String("api", apiName(c.head.Key)), zap.Int16("version", c.head.Version))
	}
	if bug, ok := errors.AsType[panicError](err); ok {
		fields = append(fields, zap.ByteString("stack", bug.stack))
		logger.Error("closing a connection after an internal error", fields...)
		return
	}
	logger.Warn("closing a connection", fields...)
}

func apiName(key int16) string {
	return fmt.Sprintf("%s(%d)", kmsg.NameForKey(key), key)
}

// panicError confines a bug in a handler to the connection that met it.
type panicError struct {
	value any
	stack []byte
}

func (e panicError) Error() string { return fmt.Sprint("panic: ", e.value) }

func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = panicError{value: value, stack: debug.Stack()}
	}
}
