package balance

import "slices"

// route leads from one broker to another.
type route struct{ from, to int32 }

// The replicas on a route are tried in this order.
const (
	// A replica that the plan has placed is not copied yet, so it moves for nothing.
	unplaced = iota
	// Moving one of these makes its topic more even, and the next leaves it as even as it was.
	spreadsTopic
	keepsTopic
	anyReplica
)

// cursor is how far the search for a replica to send along a route has got.
type cursor struct{ preference, next int }

// sweep looks at each replica once for each route and preference, so its work grows
// with the replicas times the brokers, and not with the moves.
type sweep struct {
	*cluster
	held    map[int32][]*partition // as the sweep began
	cursors map[route]*cursor
}

// evenOutReplicas ends because each move lowers the sum of the loads' squares. A move may
// open the way for one that was passed over, so it sweeps until it finds none.
func (c *cluster) evenOutReplicas() {
	for hasMoved := true; hasMoved; {
		s := sweep{c, map[int32][]*partition{}, map[route]*cursor{}}
		for _, p := range c.movable {
			for _, id := range p.planned {
				s.held[id] = append(s.held[id], p)
			}
		}
		for hasMoved = false; s.moveOne(); {
			hasMoved = true
		}
	}
}

func (s sweep) moveOne() bool {
	brokers := s.descending(s.load)
	for _, from := range brokers {
		for _, to := range slices.Backward(brokers) {
			if s.load[from] < s.load[to]+2 {
				break
			}
			if p := s.find(route{from, to}); p != nil {
				s.drop(p, from)
				s.add(p, to)
				return true
			}
		}
	}
	return false
}

func (s sweep) find(r route) *partition {
	at, last := s.cursors[r], anyReplica
	if at == nil {
		at = new(cursor)
		s.cursors[r] = at
	}
	if s.goal == Least {
		last = unplaced
	}
	for ; at.preference <= last; at.preference, at.next = at.preference+1, 0 {
		for held := s.held[r.from]; at.next < len(held); at.next++ {
			if p := held[at.next]; s.mayMove(p, r) && s.preference(p, r) <= at.preference {
				return p
			}
		}
	}
	return nil
}

func (c *cluster) mayMove(p *partition, r route) bool {
	keepsSpread := c.rack[r.from] == c.rack[r.to] || c.inRackOf(p, r.to) < c.inRackOf(p, r.from)
	return keepsSpread && slices.Contains(p.planned, r.from) && !slices.Contains(p.planned, r.to)
}

func (c *cluster) preference(p *partition, r route) int {
	switch lead := c.shares[share{p.Topic, r.from}] - c.shares[share{p.Topic, r.to}]; {
	case !slices.Contains(p.Replicas, r.from):
		return unplaced
	case lead > 1:
		return spreadsTopic
	case lead == 1:
		return keepsTopic
	}
	return anyReplica
}
