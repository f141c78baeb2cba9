package metadata

import (
	"encoding/binary"
	"iter"

	"github.com/klamm-io/klamm/protocol/codec"
)

// access is the part of an image that says who may connect, and do how much.
type access struct {
	acls            aclIndex // by resource pattern
	aclsByPrincipal aclIndex
	credentials     table[*Credential] // by credentialKey
	tokens          table[*Token]      // by id
	tokensByExpiry  table[*Token]      // by Token.expiryKey
	tokenCounts     table[int]         // by requester
	quotas          table[Quota]       // by QuotaEntity.key
	quotaCounts     [quotaKinds]int    // how many entities have a rate of each kind
}

func (a access) forkAccess() access {
	return access{
		a.acls.fork(lessByResource), a.aclsByPrincipal.fork(lessByPrincipal), a.credentials.fork(),
		a.tokens.fork(), a.tokensByExpiry.fork(), a.tokenCounts.fork(), a.quotas.fork(), a.quotaCounts,
	}
}

func (m *Image) appendAccessRecords(records []Record) []Record {
	for acl := range m.ACLs() {
		records = append(records, &ACLRecord{ACL: acl})
	}
	for credential := range m.Credentials() {
		records = append(records, &CredentialRecord{Credential: *credential})
	}
	for token := range m.Tokens() {
		records = append(records, &TokenRecord{Token: *token})
	}
	for quota := range m.Quotas() {
		records = append(records, &QuotaRecord{Quota: quota})
	}
	return records
}

// Credential lets a broker verify a SCRAM login, but not perform one.
type Credential struct {
	User       string
	Mechanism  int8 // as on the wire: 1 for SHA-256, 2 for SHA-512
	Iterations int32
	// Bytes, held as strings so that nobody can change them.
	Salt, StoredKey, ServerKey string
}

func credentialKey(user string, mechanism int8) string {
	return user + string([]byte{0, byte(mechanism)})
}

// Credential returns a user's credential for one mechanism, or nil.
func (m *Image) Credential(user string, mechanism int8) *Credential {
	return m.credentials.get(credentialKey(user, mechanism))
}

// Credentials yields every credential, by user and then mechanism.
func (m *Image) Credentials() iter.Seq[*Credential] { return m.credentials.values() }

// CredentialCount returns the number of credentials.
func (m *Image) CredentialCount() int { return m.credentials.size() }

// CredentialRecord sets or removes a user's credential for one mechanism.
type CredentialRecord struct {
	Credential Credential
	Remove     bool
}

func (*CredentialRecord) kind() kind { return kindCredential }

func (r *CredentialRecord) fields(c *codec.Codec, _ int16) {
	codec.String(c, &r.Credential.User)
	codec.Int8(c, &r.Credential.Mechanism)
	codec.Int32(c, &r.Credential.Iterations)
	codec.String(c, &r.Credential.Salt)
	codec.String(c, &r.Credential.StoredKey)
	codec.String(c, &r.Credential.ServerKey)
	codec.Bool(c, &r.Remove)
}

func (r *CredentialRecord) apply(d *draft) error {
	d.credentials.put(credentialKey(r.Credential.User, r.Credential.Mechanism), new(r.Credential), !r.Remove)
	return nil
}

// Token is a delegation token. Its password is not stored: brokers derive it
// from the id and their secret key. Principals are user names.
type Token struct {
	ID               string
	Owner, Requester string
	Renewers         []string
	IssuedMs         int64
	ExpiresMs        int64
	MaxExpiresMs     int64 // no renewal goes beyond it
}

// Token returns a token, expired or not, or nil.
func (m *Image) Token(id string) *Token { return m.tokens.get(id) }

// Tokens yields every token.
func (m *Image) Tokens() iter.Seq[*Token] { return m.tokens.values() }

// TokensByExpiry yields every token, from the one that expires first.
func (m *Image) TokensByExpiry() iter.Seq[*Token] { return m.tokensByExpiry.values() }

func (t *Token) expiryKey() string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(max(t.ExpiresMs, 0)))) + t.ID
}

// TokenCount returns the number of tokens.
func (m *Image) TokenCount() int { return m.tokens.size() }

// TokenCountOf returns the number of tokens that a user has requested.
func (m *Image) TokenCountOf(requester string) int { return m.tokenCounts.get(requester) }

// TokenRecord sets or removes a token.
type TokenRecord struct {
	Token  Token
	Remove bool
}

func (*TokenRecord) kind() kind { return kindToken }

func (r *TokenRecord) fields(c *codec.Codec, _ int16) {
	codec.String(c, &r.Token.ID)
	codec.String(c, &r.Token.Owner)
	codec.String(c, &r.Token.Requester)
	codec.List(c, &r.Token.Renewers, codec.String)
	codec.Int64(c, &r.Token.IssuedMs)
	codec.Int64(c, &r.Token.ExpiresMs)
	codec.Int64(c, &r.Token.MaxExpiresMs)
	codec.Bool(c, &r.Remove)
}

func (r *TokenRecord) apply(d *draft) error {
	if old := d.tokens.get(r.Token.ID); old != nil {
		d.listToken(old, -1)
	}
	if !r.Remove {
		d.listToken(new(r.Token), 1)
	}
	return nil
}

// listToken adds a token to its three tables, or with -1 takes it out.
func (a *access) listToken(token *Token, delta int) {
	a.tokens.put(token.ID, token, delta > 0)
	a.tokensByExpiry.put(token.expiryKey(), token, delta > 0)
	count := a.tokenCounts.get(token.Requester) + delta
	a.tokenCounts.put(token.Requester, count, count > 0)
}
