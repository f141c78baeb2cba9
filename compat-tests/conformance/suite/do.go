package suite

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Request is any kmsg request. R, the type of its reply, is inferred.
type Request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// Via is where a request goes: a *T for the home broker, or a *Conn.
type Via interface{ conn() *Conn }

func (c *Conn) conn() *Conn { return c }

func (t *T) conn() *Conn {
	if t.homeConn == nil {
		t.homeConn = t.Dial()
	}
	return t.homeConn
}

// Pending is a request in flight.
type Pending[R kmsg.Response] struct{ sent Sent }

// Send sends req at this run's version and does not wait. A request that the
// broker holds, such as JoinGroup, needs a connection of its own: see Dial.
func Send[R kmsg.Response](via Via, req Request[R]) Pending[R] {
	c := via.conn()
	return SendAt(c, c.t.Version(kmsg.Key(req.Key())), req)
}

// SendAt is Send at a given version. It ends the case if that is not advertised.
func SendAt[R kmsg.Response](via Via, version int16, req Request[R]) Pending[R] {
	c, key := via.conn(), kmsg.Key(req.Key())
	if advertised, ok := c.t.Cluster.Advertised[key]; !ok || !advertised.Has(version) {
		c.t.Missing("%s v%d is not advertised", key.Name(), version)
	}
	req.SetVersion(version)
	return Pending[R]{c.Write(req, nil)}
}

// Wait returns the reply, whatever its error codes, except that it asks again
// while the whole request is put off. Kafka does that at moments of its own
// choosing, such as whenever it needs a new block of producer ids.
func (p Pending[R]) Wait() R {
	c := p.sent.conn
	var resp kmsg.Response
	c.t.Await("the coordinator has loaded", func() bool {
		if resp != nil {
			p.sent = c.Write(p.sent.request, nil)
		}
		resp = p.sent.Read()
		isPipelined := p.sent.correlationID != c.correlationID
		return resp == nil || isPipelined || !isPutOff(resp)
	})
	if resp == nil {
		if c == c.t.homeConn {
			c.t.homeConn = nil
		}
		require.FailNow(c.t, "the broker closed the connection", Describe(p.sent.request))
	}
	return resp.(R)
}

func isPutOff(resp kmsg.Response) bool {
	code := reflect.ValueOf(resp).Elem().FieldByName("ErrorCode")
	return code.IsValid() && code.Int() == int64(kerr.CoordinatorLoadInProgress.Code)
}

// OK returns the reply, which must hold no error code.
func (p Pending[R]) OK() R { return p.Fails(nil) }

// Fails returns the reply, whose first error code must be want.
func (p Pending[R]) Fails(want *kerr.Error) R {
	resp := p.Wait()
	if got := FirstError(resp); got != want {
		require.FailNow(p.sent.conn.t, "want "+errorName(want)+", got "+errorName(got), "%s\n%s", Describe(p.sent.request), Describe(resp))
	}
	return resp
}

// Do sends req at this run's version and returns the reply, whatever its error codes.
func Do[R kmsg.Response](via Via, req Request[R]) R { return Send(via, req).Wait() }

// OK is Do for a request that must succeed throughout.
func OK[R kmsg.Response](via Via, req Request[R]) R { return Send(via, req).OK() }

// Fails is Do for a request whose reply must hold want as its first error code. A nil want is success.
func Fails[R kmsg.Response](via Via, req Request[R], want *kerr.Error) R {
	return Send(via, req).Fails(want)
}

// Closes sends req on a new connection, which the broker must close without a reply.
func Closes(t *T, version int16, req kmsg.Request) {
	req.SetVersion(version)
	require.Nil(t, t.Dial().Write(req, nil).Read(), "the broker must close the connection on %s", Describe(req))
}

// FirstError returns the first error anywhere in a reply, or in a part of one, or nil.
func FirstError(reply any) *kerr.Error {
	codes := errorCodes(reflect.ValueOf(reply))
	if i := slices.IndexFunc(codes, func(code int16) bool { return code != 0 }); i >= 0 {
		return kerr.TypedErrorForCode(codes[i])
	}
	return nil
}

func errorCodes(v reflect.Value) (codes []int16) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			codes = append(codes, errorCodes(v.Index(i))...)
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if strings.HasSuffix(field.Name, "ErrorCode") {
				codes = append(codes, int16(value.Int()))
			} else if field.IsExported() {
				codes = append(codes, errorCodes(value)...)
			}
		}
	}
	return codes
}

func errorName(err *kerr.Error) string {
	if err == nil {
		return "no error"
	}
	return err.Message
}
