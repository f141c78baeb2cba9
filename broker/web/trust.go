package web

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
)

// trusting accepts a server at host that one of the certificates has signed, or that shows one of
// them itself. The latter lets a check beside the broker call localhost, whatever name the certificate has.
func trusting(certificates []*x509.Certificate, host string) *tls.Config {
	verify := func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if slices.ContainsFunc(certificates, leaf.Equal) {
			return nil
		}
		_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: poolOf(certificates), Intermediates: poolOf(state.PeerCertificates[1:])})
		return err
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify} // which replaces the built-in check
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
