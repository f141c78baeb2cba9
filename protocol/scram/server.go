package scram

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	errMalformed = errors.New("the SCRAM message is malformed")
	// ErrWrongPassword is the error for a well-formed proof that does not verify.
	ErrWrongPassword = errors.New("the user name or password is wrong")
)

// Exchange is the server's side of one login: Begin, Challenge, then Verify.
type Exchange struct {
	// User is whom the client claims to be, and IsToken says that this is the id
	// of a delegation token.
	User    string
	IsToken bool

	mechanism   Mechanism
	header      string // of the client's first message, which its last must repeat
	clientNonce string
	nonce       string
	transcript  string
	keys        Keys
}

// Begin reads the client's first message.
func Begin(mechanism Mechanism, message []byte) (*Exchange, error) {
	fields := strings.Split(string(message), ",")
	if len(fields) < 4 {
		return nil, errMalformed
	}
	if fields[0] != "n" && fields[0] != "y" {
		return nil, errors.New("SCRAM channel binding is not supported")
	}
	escapedUser, hasUser := strings.CutPrefix(fields[2], "n=")
	clientNonce, hasNonce := strings.CutPrefix(fields[3], "r=")
	user, isWellEscaped := unescape(escapedUser)
	if !hasUser || !hasNonce || !isWellEscaped || user == "" || clientNonce == "" {
		return nil, errMalformed
	}
	if fields[1] != "" && fields[1] != "a="+escapedUser {
		return nil, errors.New("a client may not ask to act as another user")
	}
	return &Exchange{
		User:        user,
		IsToken:     slices.Contains(fields[4:], "tokenauth=true"),
		mechanism:   mechanism,
		header:      fields[0] + "," + fields[1] + ",",
		clientNonce: clientNonce,
		transcript:  strings.Join(fields[2:], ","),
	}, nil
}

func unescape(name string) (unescaped string, ok bool) {
	ok = strings.Count(name, "=") == strings.Count(name, "=2C")+strings.Count(name, "=3D")
	return strings.NewReplacer("=2C", ",", "=3D", "=").Replace(name), ok
}

// Challenge returns the server's first message, for a user who has these keys.
func (e *Exchange) Challenge(keys Keys) []byte {
	e.keys, e.nonce = keys, e.clientNonce+rand.Text()
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(keys.Salt), keys.Iterations)
	e.transcript += "," + challenge
	return []byte(challenge)
}

// Verify checks the client's proof, and returns the server's own.
func (e *Exchange) Verify(message []byte) ([]byte, error) {
	signed, encodedProof, hasProof := strings.Cut(string(message), ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	fields := strings.Split(signed, ",")
	if !hasProof || err != nil || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)) {
		return nil, errMalformed
	}
	// librdkafka before 2.6.1 puts its own nonce in front once more.
	if fields[1] != "r="+e.nonce && fields[1] != "r="+e.clientNonce+e.nonce {
		return nil, errors.New("the SCRAM nonce is not the one that was sent")
	}
	transcript := e.transcript + "," + signed
	clientKey := e.mechanism.sign(e.keys.Stored, transcript)
	if len(proof) != len(clientKey) {
		return nil, ErrWrongPassword
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	if !hmac.Equal(e.mechanism.digest(clientKey), e.keys.Stored) {
		return nil, ErrWrongPassword
	}
	return []byte("v=" + base64.StdEncoding.EncodeToString(e.mechanism.sign(e.keys.Server, transcript))), nil
}
