package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/auth"
)

func statusOf(t *testing.T, client *http.Client, url, token string) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Close = true
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := client.Do(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	return reply.StatusCode
}

func TestTheMetricsTokenOpensNothingElse(t *testing.T) {
	ready, _ := runServe(t, append(anywhere, "--metrics-token", "scraper")...)
	base := "http://" + ready.HTTP
	require.Equal(t, 200, statusOf(t, http.DefaultClient, base+"/metrics", "scraper"))
	require.Equal(t, 200, statusOf(t, http.DefaultClient, base+"/metrics", ready.HTTPToken))
	require.Equal(t, 401, statusOf(t, http.DefaultClient, base+"/metrics", ""))
	for _, path := range []string{"/", "/?token=scraper", "/api/v1/faults", "/metrics/", "/metrics/../api/v1/faults"} {
		require.Equal(t, 401, statusOf(t, http.DefaultClient, base+path, "scraper"), path)
	}
	require.Contains(t, failureOf(t, append(anywhere, "--metrics-token", "same", "--http-token", "same")...), "must differ")
}

func TestTheHTTPPortOverTLS(t *testing.T) {
	dir := t.TempDir()
	certificateFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	authority, err := auth.OpenLocalAuthority(dir)
	require.NoError(t, err)
	issue := func(host string) {
		both, err := authority.Issue("web", []string{host})
		require.NoError(t, err)
		key, certificate := pem.Decode(both)
		require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(key), 0o600))
		require.NoError(t, os.WriteFile(certificateFile, certificate, 0o600))
	}
	issue("klamm.test")
	require.Contains(t, failureOf(t, append(anywhere, "--http-cert", certificateFile)...), "must hold a private key")
	require.Contains(t, failureOf(t, append(anywhere, "--http-key", keyFile)...), "--http-key needs --http-cert")
	ready, _ := runServe(t, append(anywhere, "--http-cert", certificateFile, "--http-key", keyFile)...)

	health := []string{"health", "--http", ready.HTTP}
	require.Contains(t, failureOf(t, health...), "give --http-cert")
	require.Equal(t, "ready\n", stdoutOf(t, append(health, "--http-cert", certificateFile)...))
	require.Contains(t, failureOf(t, append(health, "--http-cert", authority.CertificatePath)...), "cannot validate certificate for 127.0.0.1")
	other, err := auth.OpenLocalAuthority(t.TempDir())
	require.NoError(t, err)

	issue("127.0.0.1") // a renewal takes effect without a restart
	require.Equal(t, "ready\n", stdoutOf(t, append(health, "--http-cert", authority.CertificatePath)...))
	require.Contains(t, failureOf(t, append(health, "--http-cert", other.CertificatePath)...), "unknown authority")
	roots := x509.NewCertPool()
	trusted, err := os.ReadFile(authority.CertificatePath)
	require.NoError(t, err)
	require.True(t, roots.AppendCertsFromPEM(trusted))
	scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	require.Equal(t, 200, statusOf(t, scraper, "https://"+ready.HTTP+"/metrics", ""))
}
