package auth

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Stores are told apart by their content, so their type settings cannot be wrong.

var (
	jksMagic   = []byte{0xfe, 0xed, 0xfe, 0xed}
	jceksMagic = []byte{0xce, 0xce, 0xce, 0xce}

	errJCEKS = errors.New("is in the JCEKS format; convert it with `keytool -importkeystore -deststoretype pkcs12`")
	// ErrStorePassword and ErrKeyPassword continue a sentence that names a store.
	ErrStorePassword = errors.New("does not open with the store's password")
	ErrKeyPassword   = errors.New("has an encrypted key that does not open with ssl.key.password")
)

// KeyFormats reads the formats that need libraries of their own. An error continues a
// sentence that names the store.
type KeyFormats interface {
	JKSKeys(data []byte, storePassword, keyPassword string) ([]tls.Certificate, error)
	JKSTrusted(data []byte, password string) ([]*x509.Certificate, error)
	DecryptPKCS8(encrypted []byte, password string) (crypto.PrivateKey, error)
}

var keyFormats KeyFormats // nil in programs that embed the broker

// RegisterKeyFormats is for package keyformats to call while it initializes.
func RegisterKeyFormats(formats KeyFormats) { keyFormats = formats }

var errNoJKS = errors.New("is in the JKS format, which only the klamm program reads; " +
	"convert it with `keytool -importkeystore -deststoretype pkcs12`")

// parseKeyStore reads private keys, at least one, each with its certificate chain.
func parseKeyStore(data []byte, s Store) (keys []tls.Certificate, err error) {
	storePassword, keyPassword := cmp.Or(s.Password, s.KeyPassword), cmp.Or(s.KeyPassword, s.Password)
	switch {
	case bytes.HasPrefix(data, jceksMagic):
		return nil, errJCEKS
	case bytes.HasPrefix(data, jksMagic) && keyFormats == nil:
		return nil, errNoJKS
	case bytes.HasPrefix(data, jksMagic):
		keys, err = keyFormats.JKSKeys(data, s.Password, keyPassword)
	case isPEM(data):
		return pemKeys(data, keyPassword)
	default:
		keys, err = pkcs12Keys(data, storePassword, keyPassword)
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("holds no private key; is it a trust store?")
	}
	return keys, err
}

// parseTrustStore reads the certificates of trusted authorities.
func parseTrustStore(data []byte, s Store) (*x509.CertPool, error) {
	certificates, err := Certificates(data, s.Password)
	if err != nil {
		return nil, err
	}
	if len(certificates) == 0 {
		return nil, errors.New("holds no certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(asAnchor(certificate))
	}
	return pool, nil
}

// asAnchor trusts a certificate as Java does: for its name and key, whatever its dates.
// Those of the certificates that a peer shows still count.
func asAnchor(certificate *x509.Certificate) *x509.Certificate {
	anchor := *certificate
	anchor.NotBefore, anchor.NotAfter = time.Time{}, time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	return &anchor
}

// Certificates returns those that a store trusts. Of a JKS or PKCS#12 store with keys, these
// are as in Java its trusted entries and each key's own certificate, but not the rest of a key's chain.
func Certificates(data []byte, password string) ([]*x509.Certificate, error) {
	switch {
	case bytes.HasPrefix(data, jceksMagic):
		return nil, errJCEKS
	case bytes.HasPrefix(data, jksMagic) && keyFormats == nil:
		return nil, errNoJKS
	case bytes.HasPrefix(data, jksMagic):
		return keyFormats.JKSTrusted(data, password)
	case isPEM(data):
		blocks, err := pemBlocks(data)
		if err != nil {
			return nil, err
		}
		return pemCertificates(blocks)
	}
	return pkcs12Trusted(data, password)
}

// chainOfKey finds a key's certificate, and puts its issuers after it.
func chainOfKey(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, fmt.Errorf("has a key of a kind that TLS cannot use (%T)", key)
	}
	at := slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if at < 0 {
		return tls.Certificate{}, errors.New("has a private key that does not match any of its certificates")
	}
	chain := tls.Certificate{PrivateKey: key, Leaf: certificates[at]}
	for _, link := range chainFrom(certificates, at) {
		chain.Certificate = append(chain.Certificate, certificates[link].Raw)
	}
	return chain, nil
}

// chainFrom returns the positions of a certificate and of its issuers. Where a store has
// an issuer twice, the one that follows the certificate belongs to the chain.
func chainFrom(certificates []*x509.Certificate, leaf int) []int {
	chain := []int{leaf}
	for step := 1; step < len(certificates); step++ {
		last := chain[len(chain)-1]
		if bytes.Equal(certificates[last].RawIssuer, certificates[last].RawSubject) {
			break
		}
		if next := (last + step) % len(certificates); !slices.Contains(chain, next) &&
			hasIssued(certificates[next], certificates[last]) {
			chain, step = append(chain, next), 0
		}
	}
	return chain
}

func hasIssued(issuer, c *x509.Certificate) bool {
	return bytes.Equal(issuer.RawSubject, c.RawIssuer) &&
		(c.AuthorityKeyId == nil || issuer.SubjectKeyId == nil || bytes.Equal(issuer.SubjectKeyId, c.AuthorityKeyId))
}
