// Package scram has the key derivation of SCRAM (RFC 5802) and the server's side
// of its exchange, with the extensions that Kafka's clients use.
//
// It is not offered to other programs.
package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
)

// Mechanism is a SCRAM mechanism, numbered as in Kafka's admin APIs.
type Mechanism int8

// The mechanisms.
const (
	SHA256 Mechanism = 1
	SHA512 Mechanism = 2
)

// The iteration counts that Kafka accepts.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

// Named returns the mechanism with the given SASL name.
func Named(name string) (m Mechanism, ok bool) {
	switch name {
	case "SCRAM-SHA-256":
		return SHA256, true
	case "SCRAM-SHA-512":
		return SHA512, true
	}
	return 0, false
}

// IsKnown reports whether m is one of the mechanisms.
func (m Mechanism) IsKnown() bool { return m == SHA256 || m == SHA512 }

func (m Mechanism) newHash() hash.Hash {
	if m == SHA256 {
		return sha256.New()
	}
	return sha512.New()
}

func (m Mechanism) digest(data []byte) []byte {
	h := m.newHash()
	h.Write(data)
	return h.Sum(nil)
}

func (m Mechanism) sign(key []byte, text string) []byte {
	h := hmac.New(m.newHash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// Keys are what a server keeps of a password.
type Keys struct {
	Salt           []byte
	Iterations     int
	Stored, Server []byte
}

// KeysOfSalted derives keys from a password that the client has already salted.
func (m Mechanism) KeysOfSalted(saltedPassword, salt []byte, iterations int) Keys {
	return Keys{
		Salt:       salt,
		Iterations: iterations,
		Stored:     m.digest(m.sign(saltedPassword, "Client Key")),
		Server:     m.sign(saltedPassword, "Server Key"),
	}
}

// Matches reports whether keys were derived from a password.
func (m Mechanism) Matches(password string, keys Keys) bool {
	salted, err := pbkdf2.Key(m.newHash, password, keys.Salt, keys.Iterations, m.newHash().Size())
	return err == nil && hmac.Equal(m.KeysOfSalted(salted, keys.Salt, keys.Iterations).Stored, keys.Stored)
}

// KeysOf derives keys from a password. Like Kafka, it does not normalize it.
func (m Mechanism) KeysOf(password string, salt []byte) (Keys, error) {
	salted, err := pbkdf2.Key(m.newHash, password, salt, MinIterations, m.newHash().Size())
	return m.KeysOfSalted(salted, salt, MinIterations), err
}
