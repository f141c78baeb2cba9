package auth

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"sync"

	"go.uber.org/zap"
)

// Store says where keys or certificates come from: a file, or else Text.
type Store struct {
	Setting     string // names it in errors
	Path        string
	KeyPath     string // of the private key, where that has a PEM file of its own
	Text        string
	Password    string
	KeyPassword string // of the private key, where that has its own
}

// IsSet reports whether the store has a source.
func (s Store) IsSet() bool { return s.Path != "" || s.Text != "" }

// TLSOptions configure one listener, and this node's connections to that
// listener on other nodes.
type TLSOptions struct {
	Keys, Trust            Store // without Trust, the system's authorities are trusted
	ClientAuth             tls.ClientAuthType
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16
	// SkipHostCheck accepts a peer's certificate whichever host it was issued to.
	SkipHostCheck bool
	Logger        *zap.Logger
}

// TLS makes configurations from stores that may change. Each handshake reads the
// files again, which costs little beside the handshake and needs no watcher.
type TLS struct {
	options TLSOptions
	keys    reloading[[]tls.Certificate]
	trust   reloading[*x509.CertPool]
}

// NewTLS fails unless the stores can be used now.
func NewTLS(options TLSOptions) (*TLS, error) {
	t := &TLS{options: options}
	t.keys.store, t.keys.parse = options.Keys, parseKeyStore
	t.trust.store, t.trust.parse = options.Trust, parseTrustStore
	if _, err := t.keys.refresh(); err != nil {
		return nil, err
	}
	if _, err := t.trust.refresh(); err != nil {
		return nil, err
	}
	return t, nil
}

// ServerConfig is for accepting connections.
func (t *TLS) ServerConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := t.current()
		config.ClientAuth, config.ClientCAs = t.options.ClientAuth, config.RootCAs
		config.SessionTicketsDisabled = true // a resumed session would outlive a change of trust
		return config, nil
	}}
}

// ClientConfig is for one connection to a broker. Go can only do or skip the whole of its
// verification, and knows no host names in a CN, so the certificate is checked here.
func (t *TLS) ClientConfig(host string) *tls.Config {
	config := t.current()
	config.ServerName, config.InsecureSkipVerify = host, true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := verifyChain(state.PeerCertificates, config.RootCAs)
		if err == nil && !t.options.SkipHostCheck {
			err = verifyHost(state.PeerCertificates[0], host)
		}
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config
}

// StrictClientConfig has the stores as they are now, with Go's own verification of any host.
func (t *TLS) StrictClientConfig() *tls.Config { return t.current() }

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}

// verifyHost lets the CN stand in for DNS names where a certificate has none, as Java
// does. It never stands for an address.
func verifyHost(certificate *x509.Certificate, host string) error {
	if len(certificate.DNSNames) == 0 && certificate.Subject.CommonName != "" && net.ParseIP(host) == nil {
		certificate = &x509.Certificate{DNSNames: []string{certificate.Subject.CommonName}}
	}
	return certificate.VerifyHostname(host)
}

func (t *TLS) current() *tls.Config {
	return &tls.Config{
		MinVersion:   t.options.MinVersion,
		MaxVersion:   t.options.MaxVersion,
		CipherSuites: t.options.CipherSuites,
		RootCAs:      t.trust.latest(t.options.Logger),
		Certificates: t.keys.latest(t.options.Logger),
	}
}

// reloading is a store's content, parsed again whenever its bytes change.
type reloading[T any] struct {
	store Store
	parse func(data []byte, store Store) (T, error)

	mu     sync.Mutex
	tried  []byte
	parsed T
}

// latest keeps to the last good content while a file is missing or half written.
func (r *reloading[T]) latest(logger *zap.Logger) T {
	parsed, err := r.refresh()
	if err != nil {
		logger.Warn("keeping the TLS store that was loaded before", zap.Error(err))
	}
	return parsed
}

func (r *reloading[T]) refresh() (parsed T, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	data := []byte(r.store.Text)
	if r.store.Path != "" {
		data, err = os.ReadFile(r.store.Path)
	}
	if r.store.KeyPath != "" && err == nil {
		var key []byte
		key, err = os.ReadFile(r.store.KeyPath)
		data = append(data, key...)
	}
	if err != nil {
		return r.parsed, fmt.Errorf("%s cannot be read: %w", r.store.Setting, err)
	}
	if !r.store.IsSet() || r.tried != nil && bytes.Equal(data, r.tried) {
		return r.parsed, nil
	}
	r.tried = data
	if parsed, err = r.parse(data, r.store); err != nil {
		return r.parsed, fmt.Errorf("%s %w", r.store.Setting, err)
	}
	r.parsed = parsed
	return parsed, nil
}
