package node

import (
	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fetch"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/broker/telemetry"
)

// buildBackend gathers what the handlers need. Each coordinator adds itself.
func (n *Node) buildBackend() {
	n.backend = api.Backend{
		Services: api.Services{
			NodeID:         n.id,
			Logger:         n.Logger,
			Clock:          n.Clock,
			View:           n.metadata.view.Load,
			Controller:     n.plane.call,
			NextProducerID: newProducerIDs(n.id, &n.plane).next,
			Report:         n.Health().ForClients(),
			Tokens:         n.security.Tokens,
			Limits:         api.LimitsWithin(n.limits.memoryBytes()),
			Meter:          &n.meter,
			Telemetry:      new(telemetry.Service),
			Replicas:       n.replicas,
			Fetches: fetch.NewService(fetch.Options{
				Image:       n.Image,
				Replicas:    n.replicas,
				MaxSessions: config.FetchSessionCacheSlots.Get(n.Settings),
			}),
		},
		SharesInterfaces: n.addresses.SharesInterfaces,
		Prepared:         n.Prepared,
		AddressFor:       n.addresses.For,
		Security:         n.security.Listeners,
		Authorizer:       n.security.Authorizer,
		Quotas:           new(auth.Quotas),
		RequestTimes:     new(api.RequestTimes),
		Faults:           n.Faults,
	}
}

// serve starts answering. Clients that connected earlier have been waiting in
// the listeners' backlogs.
func (n *Node) serve() {
	n.server = server.New(server.Options{
		NewHandler:  n.backend.NewHandler,
		Logger:      n.Logger,
		BudgetBytes: n.RequestBudgetBytes(),
		IdleTimeout: config.ConnectionsMaxIdle.Get(n.Settings),
		Connections: (&connectionPolicy{limits: n.limits, view: n.View}).limitsFor,
	})
	n.onClose(n.server.Close)
	for _, l := range n.listeners {
		if l.isController {
			continue
		}
		for _, socket := range l.sockets {
			if encryption := n.security.Listeners[l.Name].TLS; encryption != nil {
				socket = server.NewTLSListener(socket, encryption.ServerConfig())
			}
			n.server.Serve(l.Name, socket)
		}
	}
}
