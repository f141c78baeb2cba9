package main

import (
	"errors"
	"fmt"
	"slices"

	_ "github.com/klamm-io/klamm/broker/auth/keyformats" // JKS, which programs that embed the broker do without
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/web"
)

const tokenPath = "/oauth/token"

// serveTokens does what --oauth asks. The endpoint answers once the port is open, which is after the start.
func serveTokens(mode string, server *web.Server, options *launch.Options) error {
	switch {
	case mode == "":
		return nil
	case mode != "auto":
		return fmt.Errorf("--oauth %q: the only mode is auto; "+
			"for your own provider, set sasl.oauthbearer.jwks.endpoint.url", mode)
	case len(options.Users) == 0:
		return errors.New("--oauth auto needs an account to give tokens to; add --user NAME:PASSWORD")
	case server == nil:
		return errors.New("--oauth auto needs the HTTP port; give --http a free address")
	}
	issuer := &oauth.Issuer{Users: slices.Concat(options.Users, options.Logins)}
	options.AutoOAuth = issuer.Open
	server.HandleOpen("POST "+tokenPath, issuer)
	return nil
}
