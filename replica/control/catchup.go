package control

import "context"

// CatchUp returns once OnChange has seen all that was committed before the call.
// It retries until ctx ends, and does not queue behind the controller's decisions.
func (p *Plane) CatchUp(ctx context.Context) error {
	a, err := p.ask(ctx, askIndex, nil)
	if err != nil {
		return err
	}
	return p.awaitPublished(ctx, a.index)
}
