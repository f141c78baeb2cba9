package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
)

// offerOAuth adds OAUTHBEARER to the mechanisms of every client listener.
func (p *plan) offerOAuth() error {
	const origin = "--oauth auto"
	dir, err := filepath.Abs(filepath.Join(p.dataDirs[0], authorityDirName))
	if err != nil {
		return err
	}
	settings, err := p.AutoOAuth(dir)
	if err != nil {
		return fmt.Errorf("cannot keep the key of %s in %s: %w", origin, dir, err)
	}
	p.Settings = slices.Clip(p.Settings)
	for _, l := range p.listeners {
		if p.given.IsControllerListener(l.Name) {
			continue
		}
		if own := p.given.ForMechanism(l.Name, auth.OAuthBearer); config.JWKSURL.Get(own) != "" {
			return fmt.Errorf("%s and %s name two providers; leave one out", origin, own.Source(config.JWKSURL.Name()))
		}
		enabled := config.SASLMechanisms.Get(p.given.ForListener(l.Name))
		if !slices.Contains(enabled, auth.OAuthBearer) {
			list := strings.Join(enabled, ",") + "," + auth.OAuthBearer
			p.Settings = append(p.Settings, config.ListenerEntry(l.Name, config.SASLMechanisms.Name(), list, origin))
		}
		for name, value := range settings {
			p.Settings = append(p.Settings, config.ListenerEntry(l.Name, "oauthbearer."+name, value, origin))
		}
	}
	return nil
}
