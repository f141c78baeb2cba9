package keyformats

import (
	"crypto/x509"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
)

// presented returns the names in each of a store's chains.
func presented(store auth.Store) (chains []string, err error) {
	loaded, err := auth.NewTLS(auth.TLSOptions{Keys: store, Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	for _, chain := range loaded.StrictClientConfig().Certificates {
		var names []string
		for _, link := range chain.Certificate {
			certificate, err := x509.ParseCertificate(link)
			if err != nil {
				return nil, err
			}
			names = append(names, certificate.Subject.CommonName)
		}
		chains = append(chains, strings.Join(names, "<"))
	}
	return chains, nil
}

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

func TestStoresAsJavaReadsThem(t *testing.T) {
	for name, want := range map[string]struct{ chains, trusted string }{
		"chain.p12":              {"localhost<ca", "localhost"},
		"chain.jks":              {"localhost<ca", "localhost"},
		"chain-and-other-ca.p12": {"localhost<ca", "localhost other-ca"},
		"leaf-and-ca.p12":        {"localhost<ca", "ca localhost"},
		"ca-first.p12":           {"localhost<ca", "ca localhost"},
		"java8.p12":              {"localhost<ca", "ca localhost"},
		"key-password.p12":       {"localhost<ca", "ca localhost"},
		"key-password.jks":       {"localhost<ca", "ca localhost"},
		"two-keys.p12":           {"localhost<ca second", "ca localhost second"},
		"unmarked.p12":           {"", "ca"},
	} {
		store := auth.Store{Path: "testdata/" + name, Password: "secret"}
		if strings.HasPrefix(name, "key-password") {
			_, err := presented(store)
			require.ErrorIs(t, err, auth.ErrKeyPassword, name)
			store.KeyPassword = "another"
		}
		chains, err := presented(store)
		require.Equal(t, want.chains, strings.Join(chains, " "), "%s: %v", name, err)

		certificates, err := auth.Certificates(read(t, name), "secret")
		require.NoError(t, err, name)
		var trusted []string
		for _, c := range certificates {
			trusted = append(trusted, c.Subject.CommonName)
		}
		slices.Sort(trusted)
		require.Equal(t, want.trusted, strings.Join(trusted, " "), name)

		_, err = auth.Certificates(read(t, name), "wrong")
		require.ErrorIs(t, err, auth.ErrStorePassword, name)
	}
}

func TestAJKSTrustStoreNeedsNoPassword(t *testing.T) {
	certificates, err := auth.Certificates(read(t, "key-password.jks"), "")
	require.NoError(t, err)
	require.Len(t, certificates, 2)
}

func TestEncryptedPEMKeys(t *testing.T) {
	for _, name := range []string{"pkcs8-aes", "pkcs8-des3", "pkcs8-v1", "traditional-aes", "traditional-des3"} {
		text := string(read(t, name+".pem"))
		for _, separator := range []string{"\n", "\r\n", " ", `\n`, ""} {
			chains, err := presented(auth.Store{Text: strings.ReplaceAll(text, "\n", separator), KeyPassword: "another"})
			require.NoError(t, err, "%s %q", name, separator)
			require.Equal(t, []string{"localhost<ca"}, chains)
		}
		_, err := presented(auth.Store{Text: text, KeyPassword: "wrong"})
		require.ErrorIs(t, err, auth.ErrKeyPassword, name)
		_, err = presented(auth.Store{Text: text})
		require.ErrorContains(t, err, "give its password in ssl.key.password", name)
	}
}

func TestAStoreThatIsCutShortIsRefused(t *testing.T) {
	for _, name := range []string{"chain.jks", "chain.p12"} {
		data := read(t, name)
		for size := 1; size < len(data); size += 7 {
			_, err := presented(auth.Store{Text: string(data[:size]), Password: "secret"})
			require.Error(t, err, "%s at %d", name, size)
		}
	}
}
