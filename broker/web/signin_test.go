package web

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABrowserSignsInByLinkOrForm(t *testing.T) {
	server := start(t, Options{Token: "a+b/c="})
	server.Open(alwaysReady)
	for _, link := range []string{"/?token=a+b/c=", "/?token=a%2Bb%2Fc%3D"} {
		require.Equal(t, 303, send(server, "GET", link).Code, link)
	}
	page := send(server, "GET", "/", "Accept", "text/html")
	require.Equal(t, 401, page.Code)
	require.Contains(t, page.Body.String(), "Sign in to Klamm")
	require.Contains(t, send(server, "GET", "/").Body.String(), `{"error":`)

	post := func(form string) *httptest.ResponseRecorder {
		request, reply := httptest.NewRequest("POST", "http://localhost:9080/", strings.NewReader(form)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Accept", "text/html")
		server.serveHTTP(reply, request)
		return reply
	}
	require.NotEmpty(t, post("token=a%2Bb%2Fc%3D").Header().Get("Set-Cookie"))
	wrong := post("token=wrong")
	require.Empty(t, wrong.Header().Get("Set-Cookie"))
	require.Contains(t, wrong.Body.String(), "That is not the token")
}
