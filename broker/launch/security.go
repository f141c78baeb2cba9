package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
)

const (
	authorityDirName = "tls"
	// nodeUserName begins the name with which the nodes of a cluster in one process
	// log in to each other. It is also the name in the certificate of --tls auto.
	nodeUserName = "klamm-node"
	autoOrigin   = "--tls auto"
)

// ClientSecurity is what a client needs to connect to the first client listener.
type ClientSecurity struct {
	Protocol  string
	Mechanism string // empty without SASL
	// AuthorityPath is the certificate to trust, if it was made here.
	AuthorityPath string
}

// secure applies Users and AutoTLS to every client listener.
func (p *plan) secure() error {
	for i := range p.listeners {
		if l := &p.listeners[i]; !p.given.IsControllerListener(l.Name) {
			l.Protocol = protocolWith(l.UsesSASL() || len(p.Users) > 0, l.UsesTLS() || p.AutoTLS)
		}
	}
	if first := p.firstClientListener(); first != nil {
		p.client.Protocol = first.Protocol
		if first.UsesSASL() {
			// The strongest sorts last.
			p.client.Mechanism = slices.Max(config.SASLMechanisms.Get(p.given.ForListener(first.Name)))
		}
	}
	if len(p.Users) > 0 || p.AutoTLS {
		p.Settings = append(slices.Clip(p.Settings),
			config.ProtocolMapEntry(p.listenersToMap(), config.FromSecurityFlags))
	}
	if p.AutoOAuth != nil {
		if err := p.offerOAuth(); err != nil {
			return err
		}
	}
	if p.AutoTLS {
		return p.issueCertificate()
	}
	return nil
}

// listenersToMap leaves out a controller listener that others can reach and that is plaintext
// only by default, so that the operator is asked for its protocol.
func (p *plan) listenersToMap() []config.Listener {
	listeners := slices.Clone(p.listeners)
	if _, listens := p.given.ControllerListener(); !listens {
		listeners = append(listeners, p.given.ControllerProtocol())
	}
	return slices.DeleteFunc(listeners, func(l config.Listener) bool {
		isOpen := slices.Contains(p.listeners, l) && p.given.IsControllerListener(l.Name) && !network.IsLoopback(l.Host)
		return isOpen && !p.given.IsSpelledOut(l.Name)
	})
}

func protocolWith(sasl, tls bool) string {
	protocol := "PLAINTEXT"
	if tls {
		protocol = "SSL"
	}
	if sasl {
		protocol = "SASL_" + protocol
	}
	return protocol
}

// issueCertificate makes a new one at each start, since the addresses may have
// changed. Only the authority is kept.
func (p *plan) issueCertificate() error {
	dir, err := filepath.Abs(filepath.Join(p.dataDirs[0], authorityDirName))
	if err != nil {
		return err
	}
	authority, err := auth.OpenLocalAuthority(dir)
	if err != nil {
		return fmt.Errorf("cannot keep a certificate authority in %s: %w", dir, err)
	}
	hostname, _ := os.Hostname()
	hosts := []string{"localhost", "127.0.0.1", "::1", hostname}
	for _, l := range slices.Concat(p.listeners, p.given.AdvertisedListeners()) {
		hosts = append(hosts, l.Host)
	}
	if published, _ := p.given.Published(); published != "" {
		hosts = append(hosts, published)
	}
	slices.Sort(hosts)
	keys, err := authority.Issue(nodeUserName, slices.Compact(hosts))
	if err != nil {
		return err
	}
	for _, l := range p.listeners {
		if p.given.IsControllerListener(l.Name) {
			continue
		}
		p.Settings = append(p.Settings,
			config.ListenerEntry(l.Name, config.KeyStoreKey.Name(), string(keys), autoOrigin),
			config.ListenerEntry(l.Name, config.TrustStoreLocation.Name(), authority.CertificatePath, autoOrigin))
	}
	p.client.AuthorityPath = authority.CertificatePath
	return nil
}
