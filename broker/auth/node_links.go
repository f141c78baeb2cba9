package auth

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
)

// checkNodeLinks looks for a back door: whoever passes for a node can read every record and
// change any ACL. One that the operator spelled out gets a warning, and is as open as in Kafka,
// where an anonymous peer still needs ClusterAction. One that is only a default is refused.
func (s *Security) checkNodeLinks() error {
	settings := s.options.Settings
	if s.Authorizer == nil && !slices.ContainsFunc(settings.Listeners(), config.Listener.UsesSASL) {
		return nil
	}
	var open []string
	for _, l := range settings.Listeners() {
		linksNodes := l.Name == settings.InterBrokerListener() ||
			settings.IsControllerListener(l.Name) && !s.options.InProcess
		if !linksNodes || s.Listeners[l.Name].Authenticates() || network.IsLoopback(l.Host) {
			continue
		}
		if !settings.IsSpelledOut(l.Name) && !s.isInterBrokerOpenByChoice() {
			return fmt.Errorf("the listener %s links nodes and lets anyone in at %s, although SASL or ACLs are on; "+
				"bind it to localhost, give it SASL or required client certificates, "+
				"or choose this with %[1]s:%[3]s in listener.security.protocol.map", l.Name, l.Address(), l.Protocol)
		}
		open = append(open, l.Name+"://"+l.Address())
	}
	if len(open) == 0 {
		return nil
	}
	who := "anyone who reaches them can act as a node"
	if s.Authorizer != nil {
		who = "anyone who reaches them can act as a node if User:" + Anonymous + " is allowed ClusterAction"
	}
	s.options.Logger.Warn("listeners between nodes ask for no login, so "+who+"; keep them off untrusted networks",
		zap.String("listeners", strings.Join(open, ",")))
	return nil
}

// isInterBrokerOpenByChoice reports whether the operator has already let anyone pass for a
// broker. A controller listener that is left out of the protocol map then follows suit, as in Kafka.
func (s *Security) isInterBrokerOpenByChoice() bool {
	settings := s.options.Settings
	return slices.ContainsFunc(settings.Listeners(), func(l config.Listener) bool {
		return l.Name == settings.InterBrokerListener() && settings.IsSpelledOut(l.Name) &&
			!s.Listeners[l.Name].Authenticates() && !network.IsLoopback(l.Host)
	})
}
