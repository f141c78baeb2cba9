// Package oauth is the tokens of SASL/OAUTHBEARER: it checks them for a listener, gets
// them for a node or a command that logs in, and issues them for development.
//
// Importing it gives package auth the mechanism. It stands apart so that programs
// which embed the broker do not link its libraries.
//
// It is not offered to other programs.
package oauth

import (
	"cmp"
	"fmt"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
)

func init() { auth.RegisterOAuth(load) }

func load(o auth.OAuthOptions) (*auth.OAuth, error) {
	loaded := &auth.OAuth{IsSigned: wantsSigned(o.Settings)}
	var err error
	if loaded.IsSigned {
		err = loadSigned(o, loaded)
	} else {
		err = loadUnsigned(o, loaded)
	}
	if err == nil {
		err = loadOwnLogin(o, loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("the listener %s has OAUTHBEARER, but %w", o.Listener, err)
	}
	return loaded, nil
}

// wantsSigned goes by any sign of it. Kafka goes by the handler alone, and without one
// takes unsigned tokens even beside the address of a provider's keys.
func wantsSigned(settings *config.Values) bool {
	handler := config.ClassName(config.ServerHandler.Get(settings))
	return handler != config.UnsignedValidator && (handler == config.SignedValidator ||
		config.JWKSURL.Get(settings) != "" || config.ExpectedIssuer.Get(settings) != "" ||
		len(config.ExpectedAudience.Get(settings)) > 0)
}

func loadSigned(o auth.OAuthOptions, loaded *auth.OAuth) (err error) {
	s := o.Settings
	v := &signedValidator{
		issuer: config.ExpectedIssuer.Get(s), audiences: config.ExpectedAudience.Get(s),
		skew: config.TokenClockSkew.Get(s), userClaim: config.SubjectClaim.Get(s),
	}
	const unchecked = "would take tokens %s; set %s, or %s=true"
	switch {
	case config.JWKSURL.Get(s) == "":
		return fmt.Errorf("no keys to check signed tokens with; set %s", config.JWKSURL.Name())
	case v.issuer == "" && !config.AllowAnyIssuer.Get(s):
		return fmt.Errorf(unchecked, "of any issuer", config.ExpectedIssuer.Name(), config.AllowAnyIssuer.Name())
	case len(v.audiences) == 0 && !config.AllowAnyAudience.Get(s):
		return fmt.Errorf(unchecked,
			"meant for any service", config.ExpectedAudience.Name(), config.AllowAnyAudience.Name())
	}
	loaded.Check = v.check
	v.keys, err = loadKeySet(o)
	return err
}

func loadUnsigned(o auth.OAuthOptions, loaded *auth.OAuth) error {
	if o.Module == nil && config.ClassName(config.ServerHandler.Get(o.Settings)) != config.UnsignedValidator {
		return fmt.Errorf("no way to check a token; set %s, pass --oauth auto, or for unsigned tokens "+
			"name OAuthBearerLoginModule in sasl.jaas.config", config.JWKSURL.Name())
	}
	v, err := newUnsignedValidator(o.Module)
	if err != nil {
		return err
	}
	o.Logger.Warn("OAUTHBEARER takes unsigned tokens, so any client can be any user; for signed ones set "+
		config.JWKSURL.Name(), zap.String("listener", o.Listener))
	loaded.Check = v.check
	return nil
}

// loadOwnLogin overlooks a login that cannot work, unless the node needs it.
func loadOwnLogin(o auth.OAuthOptions, loaded *auth.OAuth) error {
	s := o.Settings
	login := Login{
		TokenURL: config.TokenURL.Get(s), ClientID: config.OAuthClientID.Get(s),
		ClientSecret: config.OAuthClientSecret.Get(s), Scope: config.OAuthScope.Get(s), Module: o.Module,
	}
	if config.ClassName(config.LoginHandler.Get(s)) == config.UnsignedLogin || !loaded.IsSigned && login.isUnsigned() {
		login.TokenURL = "" // it is meant for another listener
	}
	own, err := login.Mechanism()
	if loaded.IsSigned && login.TokenURL == "" {
		err = fmt.Errorf("other nodes take only signed tokens; set %s", config.TokenURL.Name())
	}
	switch {
	case err == nil:
		loaded.Own = own
	case o.LinksNodes:
		return fmt.Errorf("this node cannot log in to others with it: %w", err)
	}
	return nil
}

// option returns a JAAS option's value, or the default.
func option(module map[string]string, name, byDefault string) string {
	return cmp.Or(module[name], byDefault)
}
