package api

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/telemetry"
)

// GetTelemetrySubscriptions tells a client which of its metrics to push, and how often (KIP-714).
// It is advertised even while there is no subscription, since a client that has once found it
// missing does not look again.
func init() {
	register(getTelemetrySubscriptions, spec{
		versions: versions{0, 0},
		maxBytes: smallRequestBytes,
		faults:   fault.API{IsBackground: true},
	})
}

func getTelemetrySubscriptions(
	ctx context.Context, c *call, request *kmsg.GetTelemetrySubscriptionsRequest,
) *kmsg.GetTelemetrySubscriptionsResponse {
	return c.broker.Telemetry.Subscribe(c.view.Image, c.view.Settings, telemetryClient(ctx, c), request)
}

// telemetryClient relies on a request's context being that of its connection.
func telemetryClient(ctx context.Context, c *call) telemetry.Client {
	_, port, _ := net.SplitHostPort(c.addresses.peer.Remote.String()) // empty off an IP network
	return telemetry.Client{
		User: c.principal.User, ID: c.clientID,
		SoftwareName: c.session.softwareName, SoftwareVersion: c.session.softwareVersion,
		Address: c.principal.Host, Port: port, Disconnected: ctx.Done(),
	}
}
