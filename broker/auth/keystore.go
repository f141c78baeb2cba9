package auth

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// Stores are told apart by their content, so their type settings cannot be wrong.

var javaKeyStoreMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

// pemBlocks reads PEM however its lines were broken, indented or joined, as they
// are in properties files and environment variables.
func pemBlocks(data []byte) (blocks []*pem.Block, err error) {
	pattern := regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	for _, found := range pattern.FindAllStringSubmatch(string(data), -1) {
		kind, body := found[1], strings.Join(strings.Fields(strings.ReplaceAll(found[2], `\n`, " ")), "")
		if kind == "ENCRYPTED PRIVATE KEY" || strings.HasPrefix(body, "Proc-Type:") {
			return nil, errors.New("has an encrypted PEM key; decrypt it with `openssl pkey`, or use a PKCS#12 store")
		}
		block, _ := pem.Decode(fmt.Appendf(nil, "-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", kind, body))
		if block == nil {
			return nil, fmt.Errorf("has a damaged PEM block (%s)", kind)
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func explainBinaryStore(data []byte, err error) error {
	switch {
	case bytes.HasPrefix(data, javaKeyStoreMagic):
		return errors.New("is in the JKS format; convert it with `keytool -importkeystore -deststoretype pkcs12`")
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errors.New("does not open with the store's password")
	}
	return fmt.Errorf("is neither PEM nor a usable PKCS#12 store: %w", err)
}

// parseKeyStore reads a private key with its certificate chain.
func parseKeyStore(data []byte, password string) (*tls.Certificate, error) {
	if !isPEM(data) {
		key, leaf, chain, err := pkcs12.DecodeChain(data, password)
		if err != nil {
			return nil, explainBinaryStore(data, err)
		}
		certificate := &tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
		for _, issuer := range chain {
			certificate.Certificate = append(certificate.Certificate, issuer.Raw)
		}
		return certificate, nil
	}
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	}
	var tidy []byte
	for _, block := range blocks {
		tidy = append(tidy, pem.EncodeToMemory(block)...)
	}
	certificate, err := tls.X509KeyPair(tidy, tidy)
	if err != nil {
		return nil, fmt.Errorf("must hold a private key and its certificate: %w", err)
	}
	return &certificate, nil
}

// parseTrustStore reads the certificates of trusted authorities.
func parseTrustStore(data []byte, password string) (*x509.CertPool, error) {
	certificates, err := Certificates(data, password)
	if err != nil {
		return nil, err
	}
	if len(certificates) == 0 {
		return nil, errors.New("holds no certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// Certificates returns those in a PEM file or a trust store.
func Certificates(data []byte, password string) (certificates []*x509.Certificate, err error) {
	if !isPEM(data) {
		if certificates, err = pkcs12.DecodeTrustStore(data, password); err != nil {
			return nil, explainBinaryStore(data, err)
		}
		return certificates, nil
	}
	blocks, err := pemBlocks(data)
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("has a certificate that cannot be read: %w", err)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, err
}
