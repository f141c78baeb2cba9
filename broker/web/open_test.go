package web

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOpenRoutesNeedNoTokenAndKeepOtherSitesOut(t *testing.T) {
	server, err := Listen(Options{Address: "127.0.0.1:0", Token: "secret"})
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Close()) }()
	answer := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	server.HandleOpen("/open", answer)
	server.Handle("/closed", answer)
	status := func(path, host string, header http.Header) int {
		request, err := http.NewRequest(http.MethodGet, "http://"+server.Address()+path, nil)
		require.NoError(t, err)
		request.Host, request.Header = host, header
		reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	require.Equal(t, http.StatusServiceUnavailable, status("/open", "localhost", http.Header{}))
	server.Open(func(context.Context) error { return nil })
	require.Equal(t, http.StatusUnauthorized, status("/closed", "localhost", http.Header{}))

	for name, c := range map[string]struct {
		host   string
		header http.Header
		want   int
	}{
		"a program, by a container's name": {"klamm.shop:9080", http.Header{}, 200},
		"Node's fetch":                     {"klamm:9080", http.Header{"Accept-Language": {"*"}, "Sec-Fetch-Mode": {"cors"}}, 200},
		"a browser, at localhost":          {"localhost", http.Header{"Accept-Language": {"en"}}, 200},
		"a page that reads by its name":    {"site.example", http.Header{"Accept-Language": {"*"}}, 403},
		"a page that writes by its name":   {"site.example", http.Header{"Origin": {"http://site.example"}}, 403},
		"a page of another origin":         {"localhost", http.Header{"Origin": {"http://site.example"}}, 403},
		"a script tag":                     {"localhost", http.Header{"Sec-Fetch-Site": {"cross-site"}}, 403},
	} {
		require.Equal(t, c.want, status("/open", c.host, c.header), name)
	}
}
