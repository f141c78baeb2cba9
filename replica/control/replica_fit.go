package control

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/replica/metadata"
)

// FitReplicas has the controller give an internal topic more replicas. It needs
// metadata.Level2, and retries and returns as Call does.
func (p *Plane) FitReplicas(ctx context.Context, fit metadata.ReplicaFitRecord) error {
	a, err := p.ask(ctx, askReplicaFit, encode(fit, metadata.ReplicaFitFields))
	if err != nil {
		return err
	}
	return p.awaitPublished(ctx, a.index)
}

func (ac *activeController) fitReplicas(ctx context.Context, q request) (answer, bool, error) {
	fit, err := decode(q.body, metadata.ReplicaFitFields)
	if err != nil {
		return answer{}, false, err
	}
	return ac.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, err := ac.controller.FitReplicas(image, now, fit)
		return records, nil, err
	})
}
