package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/web"
)

const (
	httpVariable      = "KLAMM_HTTP"
	httpTokenVariable = "KLAMM_HTTP_TOKEN"
	httpOff           = "off"
)

// httpFlags say where the HTTP port is, to the broker and to the commands that call it.
type httpFlags struct{ address, token string }

// define adds the flags of a command that calls the port, for its subcommands too.
func (f *httpFlags) define(command *cobra.Command) {
	flags := command.PersistentFlags()
	flags.StringVar(&f.address, "http", "", "the broker's HTTP port, as `HOST:PORT` (default $"+httpVariable+" or "+web.DefaultAddress+")")
	flags.StringVar(&f.token, "http-token", "", "the `TOKEN` of the HTTP port (default $"+httpTokenVariable+")")
}

// givenAddress is empty if the user named none.
func (f *httpFlags) givenAddress() string { return cmp.Or(f.address, os.Getenv(httpVariable)) }

// givenToken is trimmed because a secret read from a file often ends in a newline.
func (f *httpFlags) givenToken() string {
	return strings.TrimSpace(cmp.Or(f.token, os.Getenv(httpTokenVariable)))
}

func (f *httpFlags) client() *web.Client {
	return web.NewClient(cmp.Or(f.givenAddress(), web.DefaultAddress), f.givenToken())
}
