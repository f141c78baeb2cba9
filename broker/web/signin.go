package web

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// signIn gives a browser its cookie for the token, which comes in a link or from the
// sign-in page. It reports whether it has answered.
func (g guard) signIn(w http.ResponseWriter, r *http.Request) bool {
	if g.token == "" || r.URL.Path != "/" || !g.isOffered(w, r) {
		return false
	}
	http.SetCookie(w, g.cookie(r))
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, "/", http.StatusSeeOther) // takes the token out of the address bar
	return true
}

func (g guard) isOffered(w http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodPost && r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		r.Body = http.MaxBytesReader(w, r.Body, maxHeaderBytes)
		return equal(strings.TrimSpace(r.PostFormValue("token")), g.token)
	}
	// People paste a token as it is, and a query would read its + as a space.
	pasted, _ := url.PathUnescape(strings.TrimPrefix(r.URL.RawQuery, "token=")) // empty if it is malformed
	return r.Method == http.MethodGet && (equal(r.URL.Query().Get("token"), g.token) || equal(pasted, g.token))
}

const signInStyle = `
:root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif; }
body { margin: 0; padding: 18vh 16px 0; background: light-dark(#f4f6f7, #0e1417); color: light-dark(#16232a, #e2eaed); }
form { display: grid; gap: 12px; max-width: 340px; margin: auto; padding: 24px; border-radius: 10px;
  border: 1px solid light-dark(#dfe5e8, #28343a); background: light-dark(#fff, #161e22); }
h1, p { margin: 0; } h1 { font-size: 22px; } code { white-space: nowrap; }
input, button { height: 34px; padding: 0 11px; border: 1px solid light-dark(#bcc7cc, #3d4d55); border-radius: 7px;
  background: none; font: inherit; }
button { border: 0; background: light-dark(#07747a, #4fd0cb); color: light-dark(#fff, #06211f); font-weight: 600; }
[role=alert] { color: light-dark(#bd2536, #ff8590); } [role=alert]:empty { display: none; }
`

// The form posts to the address that it is shown at, so a shared link leads on to its page.
const signInPage = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · Klamm</title><style>%s</style>
<form method="post"%s>
<h1>Sign in to Klamm</h1>
<p>Klamm printed its token when it started, unless it was given one with <code>--http-token</code>.</p>
<p role="alert">%s</p>
<input name="token" type="password" aria-label="Token" placeholder="Token" required autofocus>
<button>Sign in</button>
</form></html>
`

// writeSignInPage repeats nothing of the request.
func writeSignInPage(w http.ResponseWriter, r *http.Request) {
	var action, problem string
	if r.URL.Path != "/" {
		action = ` action="/"`
	}
	if r.Method == http.MethodPost || r.URL.Query().Has("token") {
		problem = "That is not the token. One that Klamm makes itself is new at each start."
	}
	digest := sha256.Sum256([]byte(signInStyle))
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; form-action 'self'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = fmt.Fprintf(w, signInPage, signInStyle, action, problem) // fails only if the browser has gone
}
