package node

import (
	"crypto/tls"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fetch"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/replica/metadata"
)

// buildBackend gathers what the handlers need. Each coordinator adds itself.
func (n *Node) buildBackend() {
	n.backend = api.Backend{
		Services: api.Services{
			NodeID:              n.id,
			Logger:              n.Logger,
			Clock:               n.Clock,
			View:                n.view.Load,
			Controller:          n.callController,
			EnsureInternalTopic: n.ensureInternalTopic,
			NextProducerID:      newProducerIDs(n).next,
			Report:              n.clientReports(),
			Tokens:              n.security.tokens,
			Limits:              api.LimitsWithin(n.memoryBytes()),
			Meter:               &n.meter,
			Store:               n.store,
			Replicas:            n.replicas,
			Fetches: fetch.NewService(fetch.Options{
				Image:       n.image,
				Replicas:    n.replicas,
				MaxSessions: config.FetchSessionCacheSlots.Get(n.Settings),
			}),
		},
		SharesInterfaces: n.sharesInterfaces(),
		Prepared:         n.Prepared,
		AddressFor:       n.addressFor(),
		Security:         n.security.listeners,
		Authorizer:       n.security.authorizer,
		Quotas:           new(auth.Quotas),
		Faults:           n.Faults,
	}
}

func (n *Node) image() *metadata.Image { return n.view.Load().Image }

// serve starts answering. Clients that connected earlier have been waiting in
// the listeners' backlogs.
func (n *Node) serve() {
	n.server = server.New(server.Options{
		NewHandler:  n.backend.NewHandler,
		Logger:      n.Logger,
		BudgetBytes: n.budgetBytes(),
		IdleTimeout: config.ConnectionsMaxIdle.Get(n.Settings),
		Connections: n.connectionLimits(),
	})
	n.onClose(n.server.Close)
	n.onClose(n.inside.close)
	for _, l := range n.listeners {
		if l.isController {
			continue
		}
		for _, socket := range l.sockets {
			if encryption := n.security.listeners[l.Name].TLS; encryption != nil {
				socket = tls.NewListener(socket, encryption.ServerConfig())
			}
			n.server.Serve(l.Name, socket)
		}
	}
}
