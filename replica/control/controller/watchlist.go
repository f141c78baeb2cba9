package controller

import (
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// watchlist knows which topics need attention, so that a heartbeat or tick in a
// healthy cluster looks at no partition.
type watchlist struct {
	image      *metadata.Image
	leaderless topicSet // with a partition that has no leader
	imbalanced topicSet // with a partition whose preferred replica could lead but does not
}

type topicSet map[protocol.UUID]*metadata.Topic

func newWatchlist() watchlist {
	return watchlist{image: metadata.Empty(), leaderless: topicSet{}, imbalanced: topicSet{}}
}

func (w *watchlist) follow(image *metadata.Image) {
	if image == w.image {
		return
	}
	for _, id := range metadata.Diff(w.image, image).Topics {
		topic := image.TopicByID(id)
		w.leaderless.update(id, topic, isLeaderless)
		w.imbalanced.update(id, topic, isImbalanced)
	}
	w.image = image
}

func isLeaderless(p *metadata.Partition) bool { return p.Leader == metadata.NoLeader }

func isImbalanced(p *metadata.Partition) bool {
	return p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0])
}

func (s topicSet) update(id protocol.UUID, topic *metadata.Topic, matches func(*metadata.Partition) bool) {
	if topic != nil && slices.ContainsFunc(topic.Partitions, matches) {
		s[id] = topic
	} else {
		delete(s, id)
	}
}

func (s topicSet) byName() []*metadata.Topic {
	return slices.SortedFunc(maps.Values(s), func(a, b *metadata.Topic) int { return strings.Compare(a.Name, b.Name) })
}
