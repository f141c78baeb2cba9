package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// RequiresCertificate reports whether a client without a trusted certificate is turned away.
func (l *Listener) RequiresCertificate() bool {
	return l.TLS != nil && l.TLS.options.ClientAuth == tls.RequireAndVerifyClientCert
}

// CheckCertificate judges, as this listener would, a chain whose key a client has proved to
// hold on another port. It returns the certificate's user.
func (l *Listener) CheckCertificate(chain []*x509.Certificate) (string, error) {
	if l.TLS == nil || l.TLS.options.ClientAuth == tls.NoClientCert || len(chain) == 0 {
		return "", errors.New("there is no certificate to check")
	}
	options := x509.VerifyOptions{
		Roots: l.TLS.trust.latest(l.TLS.options.Logger), Intermediates: x509.NewCertPool(),
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	verified, err := chain[0].Verify(options)
	if err != nil {
		return "", err
	}
	return l.CertificateUser(&tls.ConnectionState{PeerCertificates: chain, VerifiedChains: verified})
}
