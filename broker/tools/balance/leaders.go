package balance

import "slices"

// leaders evens out the preferred leaders.
//
// A broker can pass a partition only to another of its replicas, so a busy broker may have no way
// to an idle one but through others: 1 passes a partition to 2, and 2 another to 3. That changes
// only the counts of the chain's ends. Once no chain leads to a broker with two fewer than
// its first, no choice of leaders is more even.
type leaders struct {
	*cluster
	count map[int32]int
	// passable holds the partitions that may go along each route, and some that have gone since.
	passable map[route][]*partition
}

func (c *cluster) evenOutLeaders() {
	l := leaders{c, map[int32]int{}, map[route][]*partition{}}
	for i := range c.all {
		if p := &c.all[i]; len(p.planned) > 0 {
			l.count[p.planned[0]]++
		}
	}
	for _, p := range c.movable {
		l.offer(p)
	}
	for slices.ContainsFunc(l.descending(l.count), l.relieve) {
		continue
	}
}

func (l leaders) offer(p *partition) {
	if l.goal == Least && slices.Contains(p.planned, p.Replicas[0]) {
		return
	}
	for _, to := range p.planned[1:] {
		r := route{p.planned[0], to}
		l.passable[r] = append(l.passable[r], p)
	}
}

func (l leaders) next(r route) *partition {
	for queue := l.passable[r]; len(queue) > 0; queue = l.passable[r] {
		if queue[0].planned[0] == r.from {
			return queue[0]
		}
		l.passable[r] = queue[1:]
	}
	return nil
}

// relieve passes partitions along the shortest chain that helps, if there is one.
func (l leaders) relieve(busy int32) bool {
	idleFirst := l.descending(l.count)
	slices.Reverse(idleFirst)
	reachedFrom := map[int32]int32{busy: busy}
	for queue := []int32{busy}; len(queue) > 0; queue = queue[1:] {
		for _, to := range idleFirst {
			if _, isReached := reachedFrom[to]; isReached || l.next(route{queue[0], to}) == nil {
				continue
			}
			reachedFrom[to], queue = queue[0], append(queue, to)
			if l.count[to]+2 <= l.count[busy] {
				for ; to != busy; to = reachedFrom[to] {
					l.pass(route{reachedFrom[to], to})
				}
				return true
			}
		}
	}
	return false
}

func (l leaders) pass(r route) {
	p := l.next(r)
	p.planned[slices.Index(p.planned, r.to)], p.planned[0] = r.from, r.to
	l.count[r.from]--
	l.count[r.to]++
	l.offer(p)
}
