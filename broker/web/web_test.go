package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func start(t *testing.T, options Options) *Server {
	if options.Address == "" {
		options.Address = "127.0.0.1:0"
	}
	server, err := Listen(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	server.Handle("/", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, http.StatusOK, "inside") }))
	return server
}

func alwaysReady(context.Context) error { return nil }

// send takes headers as names and values in turn.
func send(server *Server, method, path string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "http://localhost:9080"+path, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	reply := httptest.NewRecorder()
	server.serveHTTP(reply, request)
	return reply
}

func TestHealthAnswersBeforeTheBrokerIsReady(t *testing.T) {
	server := start(t, Options{})
	client := NewClient(server.Address(), "")
	get := func(path string) error { return client.Do(t.Context(), "GET", path, nil, nil) }
	require.NoError(t, get("/healthz"))
	require.Equal(t, &StatusError{503, "the broker is starting"}, get("/readyz"))
	require.Equal(t, &StatusError{503, "the broker is starting"}, get("/"))

	server.Open(func(context.Context) error { return errors.New("no topic") })
	require.Equal(t, &StatusError{503, "no topic"}, get("/readyz"))
	require.NoError(t, get("/"))
	server.Open(alwaysReady)
	require.NoError(t, get("/readyz"))
	require.Equal(t, 405, send(server, "POST", "/readyz").Code)
}

func TestPagesOfOtherSitesAreKeptOut(t *testing.T) {
	server := start(t, Options{})
	server.Open(alwaysReady)
	for _, c := range []struct {
		want    int
		method  string
		headers []string
	}{
		{200, "GET", []string{"Host", "127.0.0.1:19080"}},
		{200, "GET", []string{"Host", "[::1]:9080"}},
		{200, "GET", []string{"Host", "Klamm.LOCALHOST."}},
		{403, "GET", []string{"Host", "rebound.test:9080"}},
		{403, "GET", []string{"Host", "localhost.rebound.test"}},
		{403, "POST", []string{"Host", "rebound.test", "Origin", "http://rebound.test", "Sec-Fetch-Site", "same-origin"}},
		{200, "POST", []string{"Origin", "http://localhost:9080"}},
		{403, "POST", []string{"Origin", "http://localhost:3000"}},
		{403, "GET", []string{"Origin", "https://other.test"}},
		{403, "POST", []string{"Origin", "null"}},
		{200, "POST", []string{"Origin", "https://proxy.test", "Sec-Fetch-Site", "same-origin"}},
		{403, "GET", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "no-cors"}},
		{403, "POST", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "navigate"}},
		{200, "GET", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}},
	} {
		require.Equal(t, c.want, send(server, c.method, "/", c.headers...).Code, "%s %v", c.method, c.headers)
	}
}

func TestTheTokenGuardsAllButHealth(t *testing.T) {
	server := start(t, Options{Token: "se;cret"})
	server.Open(alwaysReady)
	for _, path := range []string{"/", "/metrics", "/?token=wrong", "/?token=", "/metrics?token=se%3Bcret", "/healthz/../metrics", "/readyz/"} {
		require.Equal(t, 401, send(server, "GET", path).Code, path)
	}
	require.Equal(t, 401, send(server, "GET", "/", "Authorization", "Bearer se").Code)
	require.Equal(t, 200, send(server, "GET", "/healthz", "Host", "klamm:9080").Code)
	require.Equal(t, 200, send(server, "GET", "/", "Authorization", "bearer se;cret", "Host", "klamm:9080").Code)
	require.NoError(t, NewClient(server.Address(), "se;cret").Do(t.Context(), "POST", "/", 1, nil))

	login := send(server, "GET", "/?token=se%3Bcret")
	require.Equal(t, "/", login.Header().Get("Location"))
	cookie, err := http.ParseSetCookie(login.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	require.True(t, cookie.HttpOnly)
	require.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	pair := cookie.Name + "=" + cookie.Value
	require.Equal(t, 200, send(server, "POST", "/", "Cookie", pair).Code)
	require.Equal(t, 401, send(server, "POST", "/", "Cookie", pair+"0").Code)
	require.Equal(t, 403, send(server, "POST", "/", "Cookie", pair, "Origin", "http://localhost:3000").Code)

	server.Open(func(context.Context) error { return errors.New("no topic payroll") })
	require.NotContains(t, send(server, "GET", "/readyz").Body.String(), "payroll")
	require.Contains(t, send(server, "GET", "/readyz", "Cookie", pair).Body.String(), "payroll")
}

func TestATokenIsMadeWhereOneIsNeeded(t *testing.T) {
	require.Empty(t, start(t, Options{Address: "localhost:0"}).Token())
	require.NotEmpty(t, start(t, Options{NeedsToken: true}).Token())
	everywhere := start(t, Options{Address: ":0"})
	require.NotEmpty(t, everywhere.Token())
	require.Regexp(t, `^localhost:\d+$`, everywhere.Address())
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	_, err := Listen(Options{Address: start(t, Options{}).Address()})
	require.ErrorIs(t, err, ErrPortTaken)
	_, err = Listen(Options{Address: "9080"})
	require.ErrorContains(t, err, "HOST:PORT")
}

func TestCloseEndsStreams(t *testing.T) {
	server := start(t, Options{})
	ended := make(chan struct{})
	server.Handle("/stream", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(ended)
	}))
	server.Open(alwaysReady)
	reply, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + server.Address() + "/stream")
	require.NoError(t, err)
	defer reply.Body.Close()
	require.NoError(t, server.Close())
	_, _ = io.Copy(io.Discard, reply.Body)
	<-ended
}

func TestReadJSONIsStrict(t *testing.T) {
	read := func(body string) (count int, err error) {
		var value struct {
			Count int `json:"count"`
		}
		err = ReadJSON(httptest.NewRequest("POST", "/", strings.NewReader(body)), &value)
		return value.Count, err
	}
	count, err := read(` {"count": 2} `)
	require.NoError(t, err)
	require.Equal(t, 2, count)
	for body, want := range map[string]string{
		`{"cuont": 1}`:                      `unknown field "cuont"`,
		`{"count": "1"}`:                    `the field "count" cannot be this string`,
		`{} {}`:                             "goes on after",
		`{`:                                 "not the JSON",
		strings.Repeat(" ", maxBodyBytes+1): "over 8 MiB",
	} {
		_, err := read(body)
		require.ErrorContains(t, err, want)
	}
}
