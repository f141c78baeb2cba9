package main

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/auth"
)

func TestTheRegistryHasTheLoginsOfKafkaAndNoneOfTheConsolesPowers(t *testing.T) {
	ready, _ := runServe(t, append(anywhere, "--user", "ann:secret", "--registry", "127.0.0.1:0")...)
	own := strings.TrimPrefix(ready.Registry, "http://")
	require.NotEqual(t, ready.HTTP, own)
	for _, address := range []string{ready.HTTP, own} {
		require.Equal(t, 200, statusOf(t, http.DefaultClient, "http://ann:secret@"+address+"/subjects", ""))
		require.Equal(t, 401, statusOf(t, http.DefaultClient, "http://"+address+"/subjects", ""))
	}
	require.Equal(t, 401, statusOf(t, http.DefaultClient, "http://ann:secret@"+ready.HTTP+"/console/topics", ""))
	require.Equal(t, 404, statusOf(t, http.DefaultClient, "http://ann:secret@"+own+"/console/topics", ""))
	require.Contains(t, failureOf(t, append(anywhere, "--http", "off", "--registry", own)...), "give --registry another")
}

func TestTheRegistryIsOnTheHTTPPortUnlessItIsOff(t *testing.T) {
	ready, _ := runServe(t, append(anywhere, "--http-token", "console")...)
	require.Equal(t, "http://"+ready.HTTP, ready.Registry)
	require.Equal(t, 200, statusOf(t, http.DefaultClient, ready.Registry+"/subjects", ""))

	ready, _ = runServe(t, append(anywhere, "--registry", "off")...)
	require.Empty(t, ready.Registry)
	require.Equal(t, 404, statusOf(t, http.DefaultClient, "http://"+ready.HTTP+"/subjects", ""))
}

func TestTheRegistryWantsTheCertificateThatKafkaDoes(t *testing.T) {
	dir := t.TempDir()
	issue := func(dir, name string) []byte {
		authority, err := auth.OpenLocalAuthority(filepath.Join(dir, "tls"))
		require.NoError(t, err)
		keys, err := authority.Issue(name, []string{"127.0.0.1"})
		require.NoError(t, err)
		return keys
	}
	serverKeys, serverFile := issue(t.TempDir(), "web"), filepath.Join(t.TempDir(), "web.pem")
	require.NoError(t, os.WriteFile(serverFile, serverKeys, 0o600))
	args := []string{"--data-dir", dir, "--listen", "127.0.0.1:0", "--tls", "auto", "--override", "ssl.client.auth=required"}

	ready, stop := runServe(t, args...)
	require.Equal(t, 401, statusOf(t, http.DefaultClient, ready.Registry+"/subjects", ""))
	stop()

	ready, _ = runServe(t, append(args, "--http-cert", serverFile)...)
	statusWith := func(keys []byte) int {
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(serverKeys)
		if keys != nil {
			certificate, err := tls.X509KeyPair(keys, keys)
			require.NoError(t, err)
			config.Certificates = []tls.Certificate{certificate}
		}
		return statusOf(t, &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, ready.Registry+"/subjects", "")
	}
	require.Equal(t, 200, statusWith(issue(dir, "ann")))
	require.Equal(t, 401, statusWith(nil))
	require.Equal(t, 401, statusWith(issue(t.TempDir(), "ann")))
}
