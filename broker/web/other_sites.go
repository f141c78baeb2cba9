package web

import "net/http"

// RefuseOtherSites gives a handler on another server the checks that HandleOpen makes.
func RefuseOtherSites(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := (guard{}).checkOpenSource(r); err != nil {
			WriteError(w, http.StatusForbidden, err)
			return
		}
		handler.ServeHTTP(w, r)
	})
}
