package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// guard keeps out web pages of other sites, and callers without the token.
type guard struct {
	host         string // as given to Listen
	token        string // empty if none is needed
	metricsToken string // empty if there is none
}

// checkSource refuses what a page of another site can make a browser send.
func (g guard) checkSource(r *http.Request) error {
	// A site can point its own name at this port (DNS rebinding). It then still
	// lacks the token, so with a token any name will do, such as a container's.
	if g.token == "" && !g.isOwnName((&url.URL{Host: r.Host}).Hostname()) {
		return fmt.Errorf("the Host %.100q is not this machine; use localhost, or start the broker with --http-token", r.Host)
	}
	return checkOrigin(r)
}

// checkOpenSource is checkSource for a route that has no token to stop a site which has pointed
// its own name at this port. Programs call such a route by any name, such as a container's, so
// the name counts only for a browser. TLS settles it, since the site's name is in no certificate.
func (g guard) checkOpenSource(r *http.Request) error {
	if r.TLS == nil && mayBeBrowser(r) && !g.isOwnName((&url.URL{Host: r.Host}).Hostname()) {
		return fmt.Errorf("a browser may not call this route by the name %.100q; use localhost or an IP address", r.Host)
	}
	return checkOrigin(r)
}

// mayBeBrowser goes by headers that a page cannot all remove: it may change Accept-Language,
// but the browser always sends one. Node's fetch sends it too, as "*", and with a
// Sec-Fetch-Mode that no page can set, and that no browser sends to a site's name without TLS.
func mayBeBrowser(r *http.Request) bool {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return true
	}
	return r.Header["Accept-Language"] != nil && r.Header.Get("Sec-Fetch-Mode") == ""
}

func checkOrigin(r *http.Request) error {
	// Only browsers set Sec-Fetch-Site, and it holds behind a proxy that rewrites Host.
	if origin := r.Header.Get("Origin"); origin != "" && r.Header.Get("Sec-Fetch-Site") != "same-origin" {
		if parsed, err := url.Parse(origin); err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host) {
			return fmt.Errorf("pages from the Origin %.100q may not call this port", origin)
		}
	}
	// An image or a script tag sends no Origin. A link from another site is fine.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		if r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Mode") != "navigate" {
			return errors.New("pages of other sites may not call this port")
		}
	}
	return nil
}

func (g guard) isOwnName(name string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	// No browser sends an empty name, but load balancers that probe with HTTP/1.0 do.
	return name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") || strings.EqualFold(name, g.host)
}

// admit reports whether the request may go on to its route. If not, it has been answered.
func (g guard) admit(w http.ResponseWriter, r *http.Request) bool {
	if g.signIn(w, r) {
		return false
	}
	if g.isTrusted(r) || g.isScrape(r) {
		return true
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="klamm"`)
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		writeSignInPage(w, r)
		return false
	}
	WriteError(w, http.StatusUnauthorized, errors.New(
		"this needs the broker's HTTP token, which is its --http-token or else in its output; send it as Authorization: Bearer TOKEN, or open /?token=TOKEN in a browser"))
	return false
}

func (g guard) isTrusted(r *http.Request) bool {
	if g.token == "" {
		return true
	}
	if token, ok := bearerToken(r); ok {
		return equal(token, g.token)
	}
	want := g.cookie(r)
	got, err := r.Cookie(want.Name)
	return err == nil && equal(got.Value, want.Value)
}

func (g guard) isScrape(r *http.Request) bool {
	token, ok := bearerToken(r)
	return ok && g.metricsToken != "" && r.URL.Path == "/metrics" && equal(token, g.metricsToken)
}

func bearerToken(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// cookie is named for the port as the browser sees it, since browsers share
// cookies between the ports of a host. A digest suits a cookie whatever the token holds.
// It is lax so that a link on another site works; checkSource lets such a site do nothing else.
func (g guard) cookie(r *http.Request) *http.Cookie {
	digest := sha256.Sum256([]byte("cookie:" + g.token))
	return &http.Cookie{
		Name: "klamm" + (&url.URL{Host: r.Host}).Port(), Value: hex.EncodeToString(digest[:]),
		Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	}
}

// equal gives away neither the secret's content nor its length by the time it takes.
func equal(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
