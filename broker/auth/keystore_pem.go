package auth

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

// pemBlocks reads PEM however its lines were broken, indented or joined, as they
// are in properties files and environment variables.
func pemBlocks(data []byte) (blocks []*pem.Block, err error) {
	pattern := regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	// The vector is one block of the cipher, which tells where it ends in joined lines.
	encryption := regexp.MustCompile(`^Proc-Type:4,ENCRYPTEDDEK-Info:(AES[^,]*,\w{32}|[^,]*,\w{16})`)
	for _, found := range pattern.FindAllStringSubmatch(string(data), -1) {
		kind, body := found[1], strings.Join(strings.Fields(strings.ReplaceAll(found[2], `\n`, " ")), "")
		body = encryption.ReplaceAllString(body, "Proc-Type: 4,ENCRYPTED\nDEK-Info: $1\n\n")
		block, _ := pem.Decode(fmt.Appendf(nil, "-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", kind, body))
		if block == nil {
			return nil, fmt.Errorf("has a damaged PEM block (%s)", kind)
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func pemCertificates(blocks []*pem.Block) (certificates []*x509.Certificate, err error) {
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
	return certificates, nil
}

// pemKeys returns the first key. Its chain is every certificate as written, if its own comes first.
func pemKeys(data []byte, password string) ([]tls.Certificate, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	}
	certificates, err := pemCertificates(blocks)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if at < 0 || len(certificates) == 0 {
		return nil, errors.New("must hold a private key and its certificate")
	}
	key, err := pemKey(blocks[at], password, certificates[0])
	if err != nil {
		return nil, err
	}
	chain, err := chainOfKey(key, certificates)
	if chain.Leaf == certificates[0] {
		chain.Certificate = nil
		for _, certificate := range certificates {
			chain.Certificate = append(chain.Certificate, certificate.Raw)
		}
	}
	return []tls.Certificate{chain}, err
}

func pemKey(block *pem.Block, password string, certificate *x509.Certificate) (crypto.PrivateKey, error) {
	isPKCS8, isTraditional := block.Type == "ENCRYPTED PRIVATE KEY", block.Headers["DEK-Info"] != ""
	switch {
	case !isPKCS8 && !isTraditional:
		return parsePrivateKey(block.Bytes)
	case password == "":
		return nil, errors.New("has an encrypted PEM key; give its password in ssl.key.password")
	case isPKCS8:
		return decryptPKCS8(block.Bytes, password, certificate)
	}
	//nolint:staticcheck // weak as it is, `openssl genrsa -des3` wrote it for decades
	if plain, err := x509.DecryptPEMBlock(block, []byte(password)); err == nil {
		if key, err := parsePrivateKey(plain); err == nil {
			return key, nil
		}
	}
	return nil, ErrKeyPassword
}

func parsePrivateKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, fmt.Errorf("has a private key that cannot be read: %w", err)
	}
	return key, nil
}
