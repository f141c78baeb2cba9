package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/broker/web"
)

// announcement says that the broker is ready, and where. It is written at every
// log level, since scripts wait for it.
type announcement struct {
	addresses, dataDirs []string
	http                string
	httpScheme          string
	registryURL         string
	tokenURL            string // of --oauth auto
	httpToken           string // only a generated one, which the user cannot learn otherwise
}

func newAnnouncement(cluster *launch.Cluster) *announcement {
	a := &announcement{addresses: cluster.Addresses()}
	for _, dir := range cluster.DataDirs() {
		if absolute, err := filepath.Abs(dir); err == nil {
			dir = absolute
		}
		a.dataDirs = append(a.dataDirs, dir)
	}
	return a
}

func (a *announcement) addHTTP(server *web.Server, flags httpFlags) {
	if a.http, a.httpScheme = server.Address(), "http"; flags.givenCertificate() != "" {
		a.httpScheme = "https"
	}
	if flags.givenToken() == "" {
		a.httpToken = server.Token()
	}
}

func (a *announcement) writeJSON(output io.Writer) {
	fields := []zap.Field{zap.Strings("addresses", a.addresses), zap.Strings("data_dirs", a.dataDirs)}
	if a.http != "" {
		fields = append(fields, zap.String("http", a.http), zap.String("http_scheme", a.httpScheme))
	}
	if a.httpToken != "" {
		fields = append(fields, zap.String("http_token", a.httpToken))
	}
	if a.registryURL != "" {
		fields = append(fields, zap.String("registry", a.registryURL))
	}
	if a.tokenURL != "" {
		fields = append(fields, zap.String("oauth_token_url", a.tokenURL))
	}
	logging.New(output, logging.JSON, zap.InfoLevel).Info("Klamm is ready", fields...)
}

func (a *announcement) writeText(output io.Writer) {
	where, data, http := "on "+strings.Join(a.addresses, ","), "Data is in "+strings.Join(a.dataDirs, ", "), ""
	if len(a.addresses) == 0 {
		where = "as a controller"
	}
	if len(a.dataDirs) == 0 {
		data = "Data is discarded at exit"
	}
	if a.http != "" {
		http = "HTTP is at " + a.httpURL() + "\n"
	}
	if a.registryURL != "" {
		http = "The schema registry is at " + a.registryURL + "\n" + http
	}
	fmt.Fprintf(output, "Klamm is ready %s\n%s\n%s", where, data, http)
}

func (a *announcement) httpURL() string {
	url := a.httpScheme + "://" + a.http + "/"
	if a.httpToken != "" {
		url += "?token=" + a.httpToken
	}
	return url
}
