package api

import (
	"cmp"
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/protocol"
)

// PushTelemetry takes a client's metrics (KIP-714). As in Kafka it needs no ACL: the subscriptions say who may.
func init() {
	register(pushTelemetry, spec{
		versions: versions{0, 0},
		maxBytes: math.MaxInt32, // one over telemetry.max.bytes is owed an answer
		faults:   fault.API{IsBackground: true},
	})
}

func pushTelemetry(ctx context.Context, c *call, request *kmsg.PushTelemetryRequest) *kmsg.PushTelemetryResponse {
	var err error
	gaveUp := c.broker.Limits.inflate(ctx, func() {
		err = c.broker.Telemetry.Push(c.view.Image, c.view.Settings, telemetryClient(ctx, c), request)
	})
	if isAnyOf(err, kerr.InvalidRecord, kerr.TelemetryTooLarge) { // the reply has no room for the cause
		c.broker.Logger.Info("refused a client's metrics",
			zap.String("client_id", c.clientID[:min(len(c.clientID), maxLoggedNameBytes)]), zap.Error(err))
	}
	return &kmsg.PushTelemetryResponse{ErrorCode: protocol.Code(cmp.Or(gaveUp, err))}
}
