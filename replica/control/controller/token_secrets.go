package controller

import (
	"crypto/sha256"

	"github.com/klamm-io/klamm/replica/metadata"
)

// tokenSecrets finds a token by its secret without deriving every token's anew.
// It is only a cache: the image says whether a token exists. The zero value is empty.
type tokenSecrets struct {
	// ids is by a digest of the secret, so that the time of a look-up tells nothing about one.
	ids   map[[sha256.Size]byte]string
	known map[string]bool
}

// add starts afresh once most of what it holds is about tokens that are gone.
func (s *tokenSecrets) add(options TokenOptions, image *metadata.Image, id string) {
	if s.ids == nil || len(s.ids) > 2*image.TokenCount()+1000 {
		*s = tokenSecrets{ids: map[[sha256.Size]byte]string{}, known: map[string]bool{}}
	}
	if !s.known[id] {
		s.ids[sha256.Sum256(options.HMAC(id))], s.known[id] = id, true
	}
}

// find returns nil if no token has that secret.
func (s *tokenSecrets) find(options TokenOptions, image *metadata.Image, secret []byte) *metadata.Token {
	digest := sha256.Sum256(secret)
	if id, found := s.ids[digest]; found {
		return image.Token(id)
	}
	for token := range image.Tokens() { // those made under another controller
		if s.add(options, image, token.ID); s.ids[digest] == token.ID {
			return token
		}
	}
	return nil
}
