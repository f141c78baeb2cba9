// Package keyformats lets package auth read JKS stores, and PKCS#8 keys under more ciphers.
// Importing it is all it takes. It stands apart so that programs which embed the broker do
// not link its libraries.
//
// It is not offered to other programs.
package keyformats

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"

	"github.com/klamm-io/klamm/broker/auth"
)

func init() { auth.RegisterKeyFormats(formats{}) }

type formats struct{}

// latin1 is how the library takes a password: it makes each byte one of Java's characters.
func latin1(password string) (encoded []byte) {
	for _, c := range password {
		encoded = append(encoded, byte(c))
	}
	return encoded
}

// openJKS does as Java does without a password: it skips the check of the store's digest.
func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	switch err := store.Load(bytes.NewReader(data), latin1(password)); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return store, fmt.Errorf("is a damaged JKS store: %w", err)
	case password != "":
		return store, auth.ErrStorePassword
	}
	return store, nil
}

func (formats) JKSKeys(data []byte, storePassword, keyPassword string) (keys []tls.Certificate, err error) {
	store, err := openJKS(data, storePassword)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, latin1(keyPassword))
		if err != nil {
			return nil, auth.ErrKeyPassword
		}
		chain, err := chainOf(entry)
		if err != nil {
			return nil, fmt.Errorf("has an entry %.100q that cannot be used: %w", alias, err)
		}
		keys = append(keys, chain)
	}
	return keys, nil
}

func chainOf(entry keystore.PrivateKeyEntry) (chain tls.Certificate, err error) {
	for _, link := range entry.CertificateChain {
		chain.Certificate = append(chain.Certificate, link.Content)
	}
	if len(chain.Certificate) == 0 {
		return chain, errors.New("its key has no certificate")
	}
	if chain.Leaf, err = x509.ParseCertificate(chain.Certificate[0]); err != nil {
		return chain, err
	}
	if chain.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
		return chain, fmt.Errorf("its key must be RSA, EC or Ed25519; give keytool -keyalg RSA (%w)", err)
	}
	return chain, nil
}

func (formats) JKSTrusted(data []byte, password string) (trusted []*x509.Certificate, err error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		entry, _ := store.GetTrustedCertificateEntry(alias) // or else it is a key's entry
		if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			entry.Certificate = chain[0]
		}
		certificate, err := x509.ParseCertificate(entry.Certificate.Content)
		if err != nil {
			return nil, fmt.Errorf("has a certificate %.100q that cannot be read: %w", alias, err)
		}
		trusted = append(trusted, certificate)
	}
	return trusted, nil
}

func (formats) DecryptPKCS8(encrypted []byte, password string) (key crypto.PrivateKey, err error) {
	defer func() {
		if recover() != nil { // the library does not check the lengths of the vector and the text
			err = errors.New("has a damaged key")
		}
	}()
	key, err = pkcs8.ParsePKCS8PrivateKey(encrypted, []byte(password))
	if err != nil && strings.Contains(err.Error(), "incorrect password") {
		return nil, auth.ErrKeyPassword
	}
	return key, err
}
