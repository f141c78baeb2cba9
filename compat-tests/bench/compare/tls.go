//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
	"github.com/klamm-io/klamm/compat-tests/ports"
)

// authority has the one certificate that every system presents.
type authority struct {
	dir    string
	client *tls.Config
}

func newAuthority() (*authority, error) {
	dir, err := os.MkdirTemp("", "bench-tls-")
	if err != nil {
		return nil, err
	}
	a := &authority{dir: dir, client: &tls.Config{RootCAs: x509.NewCertPool()}}
	if err := a.issue(); err != nil {
		return nil, errors.Join(err, a.remove())
	}
	return a, nil
}

func (a *authority) issue() error {
	local, err := auth.OpenLocalAuthority(a.dir)
	if err != nil {
		return err
	}
	keys, err := local.Issue("broker", []string{"127.0.0.1", "localhost"})
	if err != nil {
		return err
	}
	root, err := os.ReadFile(local.CertificatePath)
	a.client.RootCAs.AppendCertsFromPEM(root)
	return errors.Join(err, os.WriteFile(a.keysPath(), keys, 0o600))
}

func (a *authority) keysPath() string { return filepath.Join(a.dir, "broker.pem") }
func (a *authority) remove() error    { return os.RemoveAll(a.dir) }

// tlsListener is a node's second listener.
type tlsListener struct {
	addr     string
	settings map[string]string
	client   *tls.Config
}

func (a *authority) newListener() (*tlsListener, error) {
	addr, err := ports.FreeAddr()
	return &tlsListener{addr, map[string]string{"ssl.keystore.type": "PEM", "ssl.keystore.location": a.keysPath()}, a.client}, err
}

func (l *tlsListener) String() string { return "SSL://" + l.addr }

// overTLS writes as batched does, and reads all of it back over one connection.
func overTLS(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	ctx, s.bytes = load.WithTLS(ctx, c.tls.client), s.bytes/2
	topic, err := load.CreateTopic(ctx, c.tls.addr, c.nextTopicName(), 12, 1, nil)
	if err != nil {
		return nil, err
	}
	log, err := openTopicLog(ctx, c, s, topic, 4, usualBatch)
	if err != nil {
		return nil, err
	}
	return log.measure(c, s)
}
