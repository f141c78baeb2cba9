package auth

import (
	"crypto"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// A PKCS#12 store is a list of safes, each plain or encrypted, which hold bags with a
// key or a certificate (RFC 7292). Package pkcs12 has the ciphers, but reads only stores
// with one key, under one password, or with nothing but trusted certificates. keytool's
// stores mix these. So a store is taken apart here, and each part is handed to the
// library in an envelope of its own, made up to the shape that it reads.

// trustMark is the attribute by which Java tells a trusted entry from a link in a key's chain.
const trustMark = "2.16.840.1.113894.746875.1.1"

// pkcs12Store is a store whose keys are still encrypted.
type pkcs12Store struct {
	keys         []safeBag
	certificates []*x509.Certificate
	// certificateSafes are where the certificates came from.
	certificateSafes []contentInfo
}

func openPKCS12(data []byte, password string) (*pkcs12Store, error) {
	// Whatever the store holds, this checks its MAC first.
	if _, err := pkcs12.DecodeTrustStore(data, password); errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, ErrStorePassword
	}
	store := &pkcs12Store{}
	safes, err := unwrapSafes(data)
	for i := 0; err == nil && i < len(safes); i++ {
		err = store.addSafe(safes[i], password)
	}
	if err != nil {
		return nil, fmt.Errorf("is neither PEM nor a usable JKS or PKCS#12 store: %w", err)
	}
	return store, nil
}

func (s *pkcs12Store) addSafe(safe contentInfo, password string) error {
	if safe.Type.Equal(oidData) {
		var bags, certificates []safeBag
		if err := safe.unwrap(&bags); err != nil {
			return err
		}
		for _, bag := range bags {
			switch {
			case bag.Type.Equal(oidKeyBag) || bag.Type.Equal(oidShroudedKeyBag):
				s.keys = append(s.keys, bag)
			case bag.Type.Equal(oidCertBag):
				certificates = append(certificates, bag)
			}
		}
		if len(certificates) == 0 {
			return nil
		}
		safe = plainSafe(certificates...)
	}
	_, first, rest, err := pkcs12.DecodeChain(envelope(password, safe, fillerKeySafe()), password)
	if err != nil { // a few tools put the key into the encrypted safe
		var key crypto.PrivateKey
		var again error
		if key, first, rest, again = pkcs12.DecodeChain(envelope(password, safe), password); again != nil {
			return err
		}
		s.keys = append(s.keys, plainKeyBag(key))
	}
	s.certificates = append(append(s.certificates, first), rest...)
	s.certificateSafes = append(s.certificateSafes, safe)
	return nil
}

func plainKeyBag(key crypto.PrivateKey) safeBag {
	encoded, _ := x509.MarshalPKCS8PrivateKey(key) // every key that can be parsed can be written
	return newBag(oidKeyBag, encoded)
}

func fillerKeySafe() contentInfo {
	return plainSafe(plainKeyBag(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
}

// openKeyBag needs some certificate to fill the envelope.
func openKeyBag(bag safeBag, password string, filler *x509.Certificate) (crypto.PrivateKey, error) {
	key, _, _, err := pkcs12.DecodeChain(envelope(password, plainSafe(bag, certificateBag(filler))), password)
	if _, ok := errors.AsType[pkcs12.NotImplementedError](err); ok {
		return nil, fmt.Errorf("has a key that is encrypted in a way that Klamm cannot read; "+
			"encrypt it anew with `openssl pkcs8 -topk8 -v2 aes256` (%w)", err)
	} else if err != nil {
		return nil, ErrKeyPassword
	}
	return key, nil
}

// decryptPKCS8 reads an ENCRYPTED PRIVATE KEY, which is just what a store's key bag holds.
// The two libraries know different ciphers.
func decryptPKCS8(encrypted []byte, password string, filler *x509.Certificate) (crypto.PrivateKey, error) {
	if keyFormats != nil {
		if key, err := keyFormats.DecryptPKCS8(encrypted, password); err == nil || errors.Is(err, ErrKeyPassword) {
			return key, err
		}
	}
	return openKeyBag(newBag(oidShroudedKeyBag, encrypted), password, filler)
}

func pkcs12Keys(data []byte, storePassword, keyPassword string) (keys []tls.Certificate, err error) {
	store, err := openPKCS12(data, storePassword)
	if err != nil {
		return nil, err
	}
	if len(store.certificates) == 0 {
		return nil, errors.New("must hold a private key and its certificate")
	}
	for _, bag := range store.keys {
		key, err := openKeyBag(bag, keyPassword, store.certificates[0])
		if err != nil && keyPassword != storePassword { // keytool ignores -keypass for this format
			key, err = openKeyBag(bag, storePassword, store.certificates[0])
		}
		if err != nil {
			return nil, err
		}
		chain, err := chainOfKey(key, store.certificates)
		if err != nil {
			return nil, err
		}
		keys = append(keys, chain)
	}
	return keys, nil
}

// pkcs12Trusted leaves out the issuers in the keys' chains. The library does not say which
// certificates have the trust mark, but keytool stores an issuer a second time when it is also trusted.
func pkcs12Trusted(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := openPKCS12(data, password)
	if err != nil {
		return nil, err
	}
	if len(store.keys) == 0 {
		return store.certificates, nil
	}
	isLink, leaves := map[int]bool{}, 0
	for at, c := range store.certificates {
		if slices.ContainsFunc(store.certificates, func(o *x509.Certificate) bool {
			return !o.Equal(c) && hasIssued(c, o)
		}) {
			continue
		}
		leaves++
		for _, link := range chainFrom(store.certificates, at)[1:] {
			isLink[link] = true
		}
	}
	// With a mark, and no certificate beside the keys' chains to bear it, it is on an issuer.
	if leaves+len(isLink) == len(store.certificates) && leaves <= len(store.keys) && store.hasTrustMark(password) {
		return store.certificates, nil
	}
	var trusted []*x509.Certificate
	for at, c := range store.certificates {
		if !isLink[at] {
			trusted = append(trusted, c)
		}
	}
	return trusted, nil
}

func (s *pkcs12Store) hasTrustMark(password string) bool {
	return slices.ContainsFunc(s.certificateSafes, func(safe contentInfo) bool {
		//nolint:staticcheck // only this function looks at attributes, and it names one that it does not know
		_, err := pkcs12.ToPEM(envelope(password, safe, plainSafe()), password)
		return err != nil && strings.Contains(err.Error(), trustMark)
	})
}

func certificateBag(c *x509.Certificate) safeBag {
	return newBag(oidCertBag, encodeDER(struct {
		Type asn1.ObjectIdentifier
		Data []byte `asn1:"tag:0,explicit"`
	}{oidX509Certificate, c.Raw}))
}
