package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheDatesOfAPeersCertificateCount(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	issue := func(name string, lifeLeft time.Duration, issuer *x509.Certificate) *x509.Certificate {
		c := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(lifeLeft),
			IsCA: issuer == nil, BasicConstraintsValid: true,
		}
		if issuer == nil {
			issuer = c
		}
		der, err := x509.CreateCertificate(rand.Reader, c, issuer, key.Public(), key)
		require.NoError(t, err)
		c, err = x509.ParseCertificate(der)
		require.NoError(t, err)
		return c
	}
	authority := issue("authority", -time.Hour, nil)
	roots, err := parseTrustStore(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw}), Store{})
	require.NoError(t, err)
	require.NoError(t, verifyChain([]*x509.Certificate{issue("node", time.Hour, authority), authority}, roots))
	require.ErrorContains(t, verifyChain([]*x509.Certificate{issue("node", -time.Hour, authority)}, roots), "expired")
	require.ErrorContains(t, verifyChain([]*x509.Certificate{authority}, roots), "expired")
}
