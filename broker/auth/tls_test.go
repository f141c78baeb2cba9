package auth

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm-io/klamm/protocol/network"
)

func newAuthority(t *testing.T) *LocalAuthority {
	authority, err := OpenLocalAuthority(t.TempDir())
	require.NoError(t, err)
	return authority
}

func issued(t require.TestingT, authority *LocalAuthority, name string) string {
	keys, err := authority.Issue(name, []string{"localhost"})
	require.NoError(t, err)
	return string(keys)
}

func newTLS(t *testing.T, options TLSOptions) *TLS {
	options.Logger = zap.NewNop()
	made, err := NewTLS(options)
	require.NoError(t, err)
	return made
}

// shakeHands returns each side's view, or the error of the side that refused.
func shakeHands(t *testing.T, server, client *TLS, host string) (atServer, atClient tls.ConnectionState, err error) {
	on := network.NewMemory().Host("a")
	listener, err := on.Listen("a:0")
	require.NoError(t, err)
	defer listener.Close()
	dialed, err := on.Dial(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	errs := make(chan error)
	run := func(socket net.Conn, conn *tls.Conn, state *tls.ConnectionState) {
		err := conn.HandshakeContext(t.Context())
		if *state = conn.ConnectionState(); err != nil {
			socket.Close()
		}
		errs <- err
	}
	go run(accepted, tls.Server(accepted, server.ServerConfig()), &atServer)
	go run(dialed, tls.Client(dialed, client.ClientConfig(host)), &atClient)
	for range 2 {
		if failure := <-errs; failure != nil {
			err = failure
		}
	}
	return atServer, atClient, err
}

func TestAChangedKeyStoreIsUsedAndABrokenOneIsNot(t *testing.T) {
	authority, path := newAuthority(t), filepath.Join(t.TempDir(), "keys.pem")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	write(issued(t, authority, "first"))
	server, client := newTLS(t, TLSOptions{Keys: Store{Path: path}}), newTLS(t, TLSOptions{Trust: Store{Path: authority.CertificatePath}})
	served := func() string {
		_, seen, err := shakeHands(t, server, client, "localhost")
		require.NoError(t, err)
		return seen.PeerCertificates[0].Subject.CommonName
	}
	require.Equal(t, "first", served())
	second := issued(t, authority, "second")
	write(second[:len(second)/2])
	require.Equal(t, "first", served())
	require.NoError(t, os.Remove(path))
	require.Equal(t, "first", served())
	write(second)
	require.Equal(t, "second", served())
}

func TestNodesCheckEachOthersCertificates(t *testing.T) {
	ours, theirs := newAuthority(t), newAuthority(t)
	server := newTLS(t, TLSOptions{Keys: Store{Text: issued(t, ours, "node")}})
	for _, c := range []struct {
		trusted         *LocalAuthority
		host            string
		skipHost, works bool
	}{{ours, "localhost", false, true}, {ours, "other", false, false}, {ours, "other", true, true}, {theirs, "localhost", true, false}} {
		_, _, err := shakeHands(t, server, newTLS(t, TLSOptions{Trust: Store{Path: c.trusted.CertificatePath}, SkipHostCheck: c.skipHost}), c.host)
		require.Equal(t, c.works, err == nil, "%+v: %v", c, err)
	}
}

func TestMutualTLS(t *testing.T) {
	ours, theirs := newAuthority(t), newAuthority(t)
	trust := Store{Path: ours.CertificatePath}
	rules, err := ParsePrincipalRules("DEFAULT")
	require.NoError(t, err)
	userOf := func(mode tls.ClientAuthType, keys string) (string, error) {
		l := Listener{Rules: rules, TLS: newTLS(t, TLSOptions{Keys: Store{Text: issued(t, ours, "node")}, Trust: trust, ClientAuth: mode})}
		seen, _, err := shakeHands(t, l.TLS, newTLS(t, TLSOptions{Keys: Store{Text: keys}, Trust: trust}), "localhost")
		if err != nil {
			return "", err
		}
		return l.CertificateUser(&seen)
	}
	for _, c := range []struct {
		mode       tls.ClientAuthType
		keys, want string
	}{
		{tls.RequireAndVerifyClientCert, issued(t, ours, "alice"), "CN=alice"},
		{tls.RequireAndVerifyClientCert, issued(t, theirs, "alice"), ""},
		{tls.RequireAndVerifyClientCert, "", ""},
		{tls.VerifyClientCertIfGiven, issued(t, theirs, "alice"), ""},
		{tls.VerifyClientCertIfGiven, "", Anonymous},
		{tls.NoClientCert, issued(t, ours, "alice"), Anonymous},
	} {
		user, err := userOf(c.mode, c.keys)
		require.Equal(t, c.want, user, c.mode)
		require.Equal(t, c.want == "", err != nil)
	}
}

func firstKey(data []byte, password string) (*tls.Certificate, error) {
	keys, err := parseKeyStore(data, Store{Password: password})
	if err != nil {
		return nil, err
	}
	return &keys[0], nil
}

func TestStoresInEveryForm(t *testing.T) {
	authority := newAuthority(t)
	text := issued(t, authority, "node")
	keys, err := firstKey([]byte(text), "")
	require.NoError(t, err)
	for _, separator := range []string{"\r\n", " ", `\n`, "\n   ", ""} {
		same, err := firstKey([]byte("\ufeffBag Attributes\n"+strings.ReplaceAll(text, "\n", separator)), "")
		require.NoError(t, err, "%q", separator)
		require.Equal(t, keys.Certificate, same.Certificate)
	}

	store, err := pkcs12.Modern.Encode(keys.PrivateKey, keys.Leaf, []*x509.Certificate{authority.keys.Leaf}, "secret")
	require.NoError(t, err)
	same, err := firstKey(store, "secret")
	require.NoError(t, err)
	require.Len(t, same.Certificate, 2)
	trust, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{authority.keys.Leaf}, "secret")
	require.NoError(t, err)
	pool, err := parseTrustStore(trust, Store{Password: "secret"})
	require.NoError(t, err)
	require.NoError(t, verifyChain([]*x509.Certificate{same.Leaf}, pool))

	key, certificate, _ := strings.Cut(text, "-----BEGIN CERTIFICATE")
	otherKey, _, _ := strings.Cut(issued(t, authority, "other"), "-----BEGIN CERTIFICATE")
	for data, want := range map[string]string{
		string(store):          "does not open with the store's password",
		"\xfe\xed\xfe\xed....": "JKS",
		"":                     "neither PEM nor",
		key:                    "must hold a private key and its certificate",
		otherKey + "-----BEGIN CERTIFICATE" + certificate:        "does not match",
		strings.ReplaceAll(text, "PRIVATE", "ENCRYPTED PRIVATE"): "encrypted",
	} {
		_, err := firstKey([]byte(data), "wrong")
		require.ErrorContains(t, err, want)
	}
	_, err = parseTrustStore([]byte(key), Store{})
	require.ErrorContains(t, err, "holds no certificate")
}

func TestTheAuthorityLastsAndItsKeyIsPrivate(t *testing.T) {
	dir := t.TempDir()
	first, err := OpenLocalAuthority(dir)
	require.NoError(t, err)
	second, err := OpenLocalAuthority(dir)
	require.NoError(t, err)
	require.Equal(t, first.keys.Certificate, second.keys.Certificate)
	if info, err := os.Stat(filepath.Join(dir, "ca-key.pem")); runtime.GOOS != "windows" {
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077)
	}
}

func TestSubjectsBecomeUsers(t *testing.T) {
	part := func(value any, kind ...int) pkix.RelativeDistinguishedNameSET {
		return pkix.RelativeDistinguishedNameSET{{Type: kind, Value: value}}
	}
	ia5 := func(text string) asn1.RawValue { return asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte(text)} }
	subject, err := asn1.Marshal(pkix.RDNSequence{
		part(ia5("org"), 0, 9, 2342, 19200300, 100, 1, 25), part(" R, D", 2, 5, 4, 11), part("Zoë", 2, 5, 4, 3), part(ia5("z@x"), 1, 2, 840, 113549, 1, 9, 1),
	})
	require.NoError(t, err)
	const whole = `1.2.840.113549.1.9.1=#16037a4078,CN=Zoë,OU=\ R\, D,DC=org`
	for text, want := range map[string]string{
		"DEFAULT":                                    whole,
		"RULE:CN=(.*)/$1/, DEFAULT":                  whole, // a pattern must match the whole subject
		`RULE:^.*CN=(.*?),.*DC=(.*)$/$1x\/$2/L`:      "zoëx/org",
		"RULE:no/match/,RULE:.*DC=(.*)/$1/U,DEFAULT": "ORG",
		"RULE:no/match/":                             "",
	} {
		rules, err := ParsePrincipalRules(text)
		require.NoError(t, err)
		user, err := rules.UserOf(&x509.Certificate{RawSubject: subject})
		require.Equal(t, want, user, text)
		require.Equal(t, want == "", err != nil)
	}
	for _, text := range []string{"RULE:a/b", "RULE:(/b/", "default"} {
		_, err := ParsePrincipalRules(text)
		require.Error(t, err, text)
	}
}

func FuzzStoresAndSettings(f *testing.F) {
	f.Add("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----")
	f.Add(`x.PlainLoginModule required user_a="b\"" c='d' e=f;`)
	f.Add(`RULE:^CN=(.*)$/$1/L,DEFAULT`)
	f.Add("0\x0c1\n0\x08\x06\x03U\x04\x03\x13\x01a")
	f.Fuzz(func(t *testing.T, text string) {
		if keys, err := firstKey([]byte(text), ""); err == nil {
			require.NotNil(t, keys.PrivateKey)
		}
		if _, err := parseLoginModule(text, Plain); err == nil {
			require.Contains(t, text, "LoginModule")
		}
		_, _ = parseTrustStore([]byte(text), Store{})
		_, _ = ParsePrincipalRules(text)
		_, _ = formatSubject([]byte(text))
	})
}
