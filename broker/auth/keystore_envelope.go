package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
)

// The outer structure of PKCS#12, by the names of RFC 7292. keystore_pkcs12.go says why it is here.

var (
	oidData            = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKeyBag          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidShroudedKeyBag  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidCertBag         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 3}
	oidX509Certificate = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 22, 1}
	oidPBKDF2          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidPBMAC1          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	oidHMACWithSHA256  = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
)

type pfx struct {
	Version  int
	AuthSafe contentInfo
	MAC      asn1.RawValue `asn1:"optional"`
}

type contentInfo struct {
	Type    asn1.ObjectIdentifier
	Content asn1.RawValue `asn1:"tag:0,explicit"`
}

type safeBag struct {
	Type       asn1.ObjectIdentifier
	Value      asn1.RawValue `asn1:"tag:0,explicit"`
	Attributes asn1.RawValue `asn1:"optional"`
}

// encodeDER is for the types of this file, which cannot fail to encode.
func encodeDER(value any) []byte {
	encoded, _ := asn1.Marshal(value)
	return encoded
}

func tagged(encoded []byte) asn1.RawValue {
	return asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: encoded}
}

func newBag(kind asn1.ObjectIdentifier, encoded []byte) safeBag {
	return safeBag{Type: kind, Value: tagged(encoded)}
}

func plainContent(encoded []byte) contentInfo {
	return contentInfo{oidData, tagged(encodeDER(encoded))}
}

func plainSafe(bags ...safeBag) contentInfo { return plainContent(encodeDER(bags)) }

// unwrap undoes plainContent.
func (c contentInfo) unwrap(into any) error {
	var encoded []byte
	_, err := asn1.Unmarshal(c.Content.Bytes, &encoded)
	if err == nil {
		_, err = asn1.Unmarshal(encoded, into)
	}
	return err
}

func unwrapSafes(data []byte) (safes []contentInfo, err error) {
	var store pfx
	if _, err := asn1.Unmarshal(data, &store); err != nil || store.AuthSafe.unwrap(&safes) != nil {
		return nil, errors.New("it is damaged, or has another format")
	}
	return safes, nil
}

// envelope makes a store of safes. The library insists on a MAC. This one never leaves
// memory and protects nothing, so it is the cheapest: PBMAC1 (RFC 9579) with one iteration.
func envelope(password string, safes ...contentInfo) []byte {
	type algorithm = pkix.AlgorithmIdentifier
	with := func(kind asn1.ObjectIdentifier, parameters any) algorithm {
		return algorithm{Algorithm: kind, Parameters: asn1.RawValue{FullBytes: encodeDER(parameters)}}
	}
	content, salt, hash := encodeDER(safes), make([]byte, 16), algorithm{Algorithm: oidHMACWithSHA256}
	key, _ := pbkdf2.Key(sha256.New, password, salt, 1, sha256.Size) // fails only for an absurd length
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	derivation := with(oidPBKDF2, []any{salt, 1, sha256.Size, hash})
	digest := []any{with(oidPBMAC1, []algorithm{derivation, hash}), mac.Sum(nil)}
	return encodeDER(pfx{3, plainContent(content), asn1.RawValue{FullBytes: encodeDER([]any{digest, salt})}})
}
