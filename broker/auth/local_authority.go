package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// certificateLifetime is within what every client platform accepts.
	certificateLifetime = 365 * 24 * time.Hour
	clockSkew           = time.Hour
)

// LocalAuthority is a certificate authority kept in a directory, so that clients
// that trust it go on doing so across restarts.
type LocalAuthority struct {
	// CertificatePath is the PEM file that clients are to trust.
	CertificatePath string
	keys            *tls.Certificate
}

// OpenLocalAuthority makes the authority on first use.
func OpenLocalAuthority(dir string) (*LocalAuthority, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	keyPath := filepath.Join(dir, "ca-key.pem")
	stored, err := os.ReadFile(keyPath)
	if errors.Is(err, fs.ErrNotExist) {
		stored, err = createAuthority(keyPath)
	}
	if err != nil {
		return nil, err
	}
	a := &LocalAuthority{CertificatePath: filepath.Join(dir, "ca.pem")}
	keys, err := parseKeyStore(stored, Store{})
	if err != nil {
		return nil, errors.New(keyPath + " " + err.Error() + "; delete it to get a new authority")
	}
	a.keys = &keys[0]
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.keys.Leaf.Raw})
	return a, os.WriteFile(a.CertificatePath, certificate, 0o644)
}

func createAuthority(keyPath string) ([]byte, error) {
	created, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Klamm local authority"}, NotAfter: time.Now().Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	return created, os.WriteFile(keyPath, created, 0o600)
}

// Issue returns, as PEM, a new key and its certificate for a user at the given
// host names and addresses. It serves for both ends of a connection.
func (a *LocalAuthority) Issue(commonName string, hosts []string) ([]byte, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, NotAfter: time.Now().Add(certificateLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, a.keys)
}

// issue signs with the new key itself when there is no issuer.
func issue(template *x509.Certificate, issuer *tls.Certificate) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-clockSkew)
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...), err
}
