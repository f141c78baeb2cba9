package auth

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// gateTimeout bounds a peer's TLS handshake and login together.
const gateTimeout = 10 * time.Second

// Gate is a controller listener that admits only other nodes: whoever gets
// through can rewrite the cluster's metadata.
type Gate struct {
	net.Listener
	Security   *Listener
	Authorizer *Authorizer
	Image      func() *metadata.Image
	Logger     *zap.Logger
}

// Accept returns a connection that is checked on its first use, so that a slow
// peer holds up nobody else.
func (g *Gate) Accept() (net.Conn, error) {
	socket, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &gatedConn{Conn: socket, socket: socket}
	if g.Security.TLS != nil {
		conn.Conn = tls.Server(socket, g.Security.TLS.ServerConfig())
	}
	conn.check = sync.OnceValue(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), gateTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, func() { socket.Close() })()
		err := g.admit(ctx, conn.Conn)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
			g.Logger.Warn("refused a connection to the controller listener",
				zap.Stringer("peer", socket.RemoteAddr()), zap.Error(err))
		}
		return err
	})
	return conn, nil
}

type gatedConn struct {
	net.Conn
	socket net.Conn
	check  func() error
}

func (c *gatedConn) Read(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *gatedConn) Write(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close skips TLS's farewell, which waits for a peer that may be gone.
func (c *gatedConn) Close() error { return c.socket.Close() }

func (g *Gate) admit(ctx context.Context, conn net.Conn) (err error) {
	id := Identity{User: Anonymous}
	id.Host, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	if encrypted, ok := conn.(*tls.Conn); ok {
		if err := encrypted.HandshakeContext(context.Background()); err != nil {
			return err
		}
		if id.User, err = g.Security.CertificateUser(new(encrypted.ConnectionState())); err != nil {
			return err
		}
	}
	if g.Security.SASL != nil {
		if err := g.serveLogin(ctx, conn, &id); err != nil {
			return err
		}
	}
	// Until the metadata has loaded, the absence of an ACL means nothing.
	image := g.Image()
	if g.Authorizer.isSuperUser(id) || image.Index() > 0 &&
		g.Authorizer.Allows(image, id, kmsg.ACLOperationClusterAction,
			kmsg.ACLResourceTypeCluster, metadata.ClusterResourceName) {
		return nil
	}
	return fmt.Errorf("%q may not act as a node; add it to super.users", id.Principal())
}

// serveLogin carries what Listener.Dial sends to an Authenticator. What follows on the
// connection is not Kafka's protocol, so the login is never repeated.
func (g *Gate) serveLogin(ctx context.Context, conn net.Conn, id *Identity) error {
	login := g.Security.NewAuthenticator()
	err := serve(conn, &kmsg.SASLHandshakeRequest{Version: 1}, login.Handshake)
	for err == nil && !login.IsLoggedIn() {
		err = serve(conn, &kmsg.SASLAuthenticateRequest{Version: 1},
			func(request *kmsg.SASLAuthenticateRequest) (*kmsg.SASLAuthenticateResponse, error) {
				return login.Authenticate(ctx, g.Image(), id, request)
			})
	}
	return err
}

// serve answers one request, which must have the API and the version of the one given.
func serve[Q kmsg.Request, R kmsg.Response](conn net.Conn, request Q, handle func(Q) (R, error)) error {
	correlationID, err := readRequest(conn, request)
	if err != nil {
		return err
	}
	response, err := handle(request)
	return errors.Join(err, writeResponse(conn, correlationID, response))
}

func readRequest(conn net.Conn, request kmsg.Request) (correlationID int32, err error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return 0, err
	}
	unexpected := fmt.Errorf("the peer did not send %s; is this listener's protocol the same on every node?",
		kmsg.NameForKey(request.Key()))
	if size > MaxLoginBytes {
		return 0, unexpected
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return 0, err
	}
	header, body, err := protocol.ParseRequestHeader(frame, false)
	if err != nil || header.Key != request.Key() || header.Version != request.GetVersion() ||
		request.ReadFrom(body) != nil {
		return 0, unexpected
	}
	return header.CorrelationID, nil
}

func writeResponse(conn net.Conn, correlationID int32, response kmsg.Response) error {
	var reply protocol.Reply
	if err := reply.Encode(correlationID, response); err != nil {
		return err
	}
	frame, _ := reply.InMemory()
	_, err := conn.Write(frame)
	return err
}
