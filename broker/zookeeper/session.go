package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
)

const sessionTimeout = 6 * time.Second

// splitAddress takes zookeeper.connect. The chroot is empty, or begins with a slash.
func splitAddress(address string) (servers []string, chroot string) {
	hosts, chroot, _ := strings.Cut(address, "/")
	return strings.Split(strings.ReplaceAll(hosts, " ", ""), ","), strings.TrimSuffix("/"+chroot, "/")
}

// visit does some work in a session of its own.
func visit(ctx context.Context, at config.ZooKeeperAccess, patience time.Duration, work func(*zk.Conn, string) error) error {
	conn, err := connect(ctx, at, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	_, chroot := splitAddress(at.Address)
	return work(conn, chroot)
}

func connect(ctx context.Context, at config.ZooKeeperAccess, patience time.Duration) (*zk.Conn, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	dial, err := newDialer(at, fail)
	if err != nil {
		return nil, err
	}
	servers, _ := splitAddress(at.Address)
	conn, events, err := zk.Connect(servers, sessionTimeout, zk.WithDialer(dial), zk.WithHostProvider(&byName{}),
		zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper cannot be found: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("ZooKeeper does not answer"))
	defer cancel()
	for conn.State() != zk.StateHasSession {
		select {
		case <-events:
		case <-time.After(pollInterval): // an event may be dropped
		case <-ctx.Done():
			go conn.Close() // it waits up to a second for a server that is not there
			return nil, context.Cause(ctx)
		}
	}
	return conn, nil
}

// byName goes round the servers, and leaves their names to the dialer. The library's own looks
// them all up at first, and fails if one is not up yet. A certificate is checked against the name, too.
type byName struct {
	servers []string
	tries   int
}

func (b *byName) Init(servers []string) error {
	b.servers = servers
	return nil
}

func (b *byName) Len() int   { return len(b.servers) }
func (b *byName) Connected() {}

func (b *byName) Next() (server string, isNewRound bool) {
	at := b.tries % len(b.servers)
	b.tries++
	return b.servers[at], at == 0 && b.tries > 1
}

// newDialer calls fail where another try would not help.
func newDialer(at config.ZooKeeperAccess, fail func(error)) (zk.Dialer, error) {
	encryption, err := loadTLS(at.TLS)
	return func(network, address string, timeout time.Duration) (net.Conn, error) {
		conn, err := net.DialTimeout(network, address, timeout)
		if err != nil {
			return nil, err
		}
		if encryption != nil {
			host, _, _ := net.SplitHostPort(address)
			secured := tls.Client(conn, encryption.ClientConfig(host))
			ctx, cancel := context.WithTimeout(context.Background(), sessionTimeout)
			defer cancel()
			if conn, err = secured, secured.HandshakeContext(ctx); err != nil {
				if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); isUntrusted {
					fail(fmt.Errorf("ZooKeeper's certificate is not trusted: %w", err))
				}
				return nil, errors.Join(err, conn.Close())
			}
		}
		if at.Login.Name != "" {
			conn = &loginConn{Conn: conn, login: at.Login, report: fail}
		}
		return conn, nil
	}, err
}

func loadTLS(settings map[string]string) (*auth.TLS, error) {
	if settings == nil {
		return nil, nil
	}
	check, isSet := settings[config.EndpointIdentification.Name()]
	options := auth.TLSOptions{SkipHostCheck: isSet && check == "", Logger: zap.NewNop()}
	options.Keys, options.Trust = auth.StoresOf(
		func(name string) string { return settings[name] }, func(name string) string { return "zookeeper." + name })
	return auth.NewTLS(options)
}

// aclOf is that of the nodes which are made here. Under zookeeper.set.acl only their
// maker's login may change them, and others may read what is no secret.
func aclOf(at config.ZooKeeperAccess, isSecret bool) []zk.ACL {
	switch {
	case !at.SetsACL:
		return zk.WorldACL(zk.PermAll)
	case isSecret:
		return zk.AuthACL(zk.PermAll)
	}
	return append(zk.AuthACL(zk.PermAll), zk.WorldACL(zk.PermRead)...)
}

// createAll makes a path and its parents, and leaves those that are there.
func createAll(b board, path string, acl []zk.ACL) error {
	for end := 2; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		if _, _, err := b.Get(path[:end]); !errors.Is(err, zk.ErrNoNode) {
			continue // its parent may be closed to this session
		}
		if _, err := b.Create(path[:end], nil, zk.FlagPersistent, acl); err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	return nil
}
