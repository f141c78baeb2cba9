package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/registry"
	"github.com/klamm-io/klamm/broker/web"
)

// registryVariable is not KLAMM_REGISTRY, which gives the client commands a URL.
const registryVariable = "KLAMM_SERVE_REGISTRY"

// registryPorts is where the schema registry is served. The ports take its routes before the
// cluster starts, so that an early client is told to try again. A nil one is a registry that is off.
type registryPorts struct {
	shared, own *web.Server // either may be nil
	scheme      string
	registry    *registry.Registry // set before any port lets a request through
}

func listenRegistry(flags httpFlags, shared *web.Server, options launch.Options) (*registryPorts, error) {
	address := cmp.Or(flags.registry, os.Getenv(registryVariable))
	if address == httpOff || address == "" && shared == nil {
		return nil, nil
	}
	settings, _, err := config.Load(options.Settings)
	if err != nil || !settings.HasRole("broker") {
		return nil, err
	}
	p := &registryPorts{shared: shared, scheme: "http"}
	if flags.givenCertificate() != "" {
		p.scheme = "https"
	}
	if address != "" {
		if err := p.listenOwn(address, flags, options); err != nil {
			return nil, err
		}
	}
	if shared != nil {
		beside := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.registry.Beside().ServeHTTP(w, r) })
		for _, pattern := range registry.Patterns() {
			shared.HandleOpen(pattern, beside)
		}
	}
	return p, nil
}

func (p *registryPorts) listenOwn(address string, flags httpFlags, options launch.Options) error {
	encryption, err := flags.serverTLS(options.Logger, httpClientAuth(options))
	if err != nil {
		return err
	}
	// The token is shown to nobody. It only keeps /readyz from giving its reasons.
	p.own, err = web.Listen(web.Options{Address: address, NeedsToken: true, TLS: encryption, Logger: options.Logger})
	if err != nil {
		return fmt.Errorf("cannot serve the schema registry on %q: %w; give --registry another address, or off", address, err)
	}
	p.own.HandleOpen("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.registry.ServeHTTP(w, r) }))
	return nil
}

// open must come before the shared port is opened.
func (p *registryPorts) open(cluster *launch.Cluster) {
	if p == nil {
		return
	}
	p.registry = registry.New(cluster)
	p.setReady(cluster.Ready)
}

func (p *registryPorts) setReady(ready func(context.Context) error) {
	if p != nil && p.own != nil {
		p.own.Open(ready)
	}
}

// url is empty if the registry is off.
func (p *registryPorts) url() string {
	if p == nil {
		return ""
	}
	return p.scheme + "://" + cmp.Or(p.own, p.shared).Address()
}

// inside is nil if the registry is off.
func (p *registryPorts) inside() http.RoundTripper {
	if p == nil {
		return nil
	}
	return p.registry.Inside()
}

// close leaves the shared port to its owner.
func (p *registryPorts) close() (err error) {
	if p != nil && p.own != nil {
		err = p.own.Close()
	}
	if p != nil && p.registry != nil {
		p.registry.Close()
	}
	return err
}

// httpClientAuth has HTTPS ask for a certificate where the Kafka port does. The registry checks it.
func httpClientAuth(options launch.Options) tls.ClientAuthType {
	settings, _, err := config.Load(options.Settings)
	if err != nil {
		return tls.NoClientCert // the start fails on it anyway
	}
	for _, l := range settings.Listeners() {
		if !settings.IsControllerListener(l.Name) && asksForCertificate(l, options, settings) {
			return tls.RequestClientCert
		}
	}
	return tls.NoClientCert
}
