// Package load is the benchmark's client. It shares its cores with the broker, so it encodes each
// request once and changes only what must change. It reads back whatever it writes.
//
// A connection lasts until the context that it was made with ends.
//
// It is not offered to other programs.
package load

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// inFlight is how many requests a producer keeps unanswered: the most that idempotence allows.
	inFlight         = 5
	requestTimeoutMs = 120_000
	retryPause       = 5 * time.Millisecond
)

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench"))

// conn sends on one goroutine and receives on one, which may be another.
type conn struct {
	socket net.Conn
	reader *bufio.Reader
	frame  []byte
}

type dialerKey struct{}

// WithTLS returns a context whose connections use TLS.
func WithTLS(ctx context.Context, config *tls.Config) context.Context {
	return context.WithValue(ctx, dialerKey{}, &tls.Dialer{Config: config})
}

func dial(ctx context.Context, address string) (*conn, error) {
	connect := new(net.Dialer).DialContext
	if secure, ok := ctx.Value(dialerKey{}).(*tls.Dialer); ok {
		connect = secure.DialContext
	}
	socket, err := connect(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	return &conn{socket: socket, reader: bufio.NewReaderSize(socket, 2<<10)}, nil
}

func encode(request kmsg.Request) []byte { return formatter.AppendRequest(nil, request, 1) }

func (c *conn) send(frame []byte) error {
	_, err := c.socket.Write(frame)
	return err
}

// readFrame returns bytes that are valid until the next call.
func (c *conn) readFrame() ([]byte, error) {
	c.frame = slices.Grow(c.frame[:0], 4)[:4]
	if _, err := io.ReadFull(c.reader, c.frame); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(c.frame))
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	_, err := io.ReadFull(c.reader, c.frame)
	return c.frame, err
}

func (c *conn) receive(response kmsg.Response) error {
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	_, body, err := protocol.ParseResponseHeader(frame, response)
	if err != nil {
		return err
	}
	return response.ReadFrom(body)
}

func exchange[Response kmsg.Response](c *conn, request kmsg.Request) (Response, error) {
	response := request.ResponseKind().(Response)
	if err := c.send(encode(request)); err != nil {
		return response, err
	}
	return response, c.receive(response)
}

// ask makes one request on a connection of its own.
func ask[Response kmsg.Response](ctx context.Context, address string, request kmsg.Request) (Response, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	c, err := dial(ctx, address)
	if err != nil {
		return *new(Response), err
	}
	return exchange[Response](c, request)
}

// errNotYet is retriable, like Kafka's errors for a cluster that is still settling.
var errNotYet = errors.New("the cluster is not ready")

func isRetriable(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, errNotYet)
}

// retry repeats attempt while it fails in a way that passes. The pause grows with the wait, so
// that asking costs a slow broker little and adds at most 2% to its time.
func retry(ctx context.Context, attempt func() error) error {
	return retryEvery(ctx, retryPause, attempt)
}

func retryEvery(ctx context.Context, leastPause time.Duration, attempt func() error) error {
	for began := time.Now(); ; {
		err := attempt()
		if !isRetriable(err) {
			return err
		}
		select {
		case <-time.After(max(leastPause, time.Since(began)/50)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// together runs fn for each item at once, and returns the first error.
func together[T any](items []T, fn func(T) error) (first error) {
	var once sync.Once
	var running sync.WaitGroup
	for _, item := range items {
		running.Go(func() {
			if err := fn(item); err != nil {
				once.Do(func() { first = err })
			}
		})
	}
	running.Wait()
	return first
}

// Greet returns once the broker at address has answered a request that needs no login.
func Greet(ctx context.Context, address string) error {
	_, err := ask[*kmsg.ApiVersionsResponse](ctx, address, &kmsg.ApiVersionsRequest{})
	return err
}
