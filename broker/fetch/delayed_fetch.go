package fetch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// delayedFetch is one request's use of a session: read, wait, read again, respond. It waits
// on the request's own goroutine, where Kafka's DelayedFetch waits in a purgatory.
type delayedFetch struct {
	service  *Service
	session  *session
	request  *kmsg.FetchRequest
	template replica.ReadRequest // the part that is the same for every partition
	mayRead  func(topic string) bool
	refuse   func(topic string, partition int32) error
	minBytes int
	maxBytes int

	followerHasNews bool
}

func newDelayedFetch(service *Service, session *session, request *kmsg.FetchRequest, limits Limits) delayedFetch {
	d := delayedFetch{
		service: service, session: session, request: request, mayRead: limits.MayRead, refuse: limits.Refuse,
	}
	d.maxBytes = min(int(request.MaxBytes), limits.MaxBytes)
	d.minBytes = min(int(request.MinBytes), d.maxBytes)
	d.template = replica.ReadRequest{
		ReplicaID:    ReplicaID(request),
		ReplicaEpoch: request.ReplicaState.Epoch,
		Isolation:    storage.ToHighWatermark,
		LeaderOnly:   request.Version < followerReadsVersion,
		Rack:         request.Rack,
	}
	if d.template.ReplicaID >= 0 {
		d.template.Isolation, d.template.Arrival = storage.ToEnd, service.arrivals.Add(1)
	} else if request.IsolationLevel == 1 {
		d.template.Isolation = storage.ToLastStable
	}
	return d
}

// newsLinger is how long a follower that has only offsets to learn is kept
// waiting. Under steady writes they then travel with the next records, and cost
// no round trip of their own.
const newsLinger = 2 * time.Millisecond

// poll leaves a current result in every active entry.
func (d *delayedFetch) poll(ctx context.Context) {
	wait, superseded := d.waitLimit()
	if d.read() || wait <= 0 || len(d.session.entries) == 0 {
		return
	}
	deadline := time.Now().Add(wait)
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for {
		if d.followerHasNews && time.Until(deadline) > newsLinger {
			deadline = time.Now().Add(newsLinger)
			timeout.Reset(newsLinger)
		}
		select {
		case <-d.session.wake:
			if d.read() {
				return
			}
		case <-timeout.C:
			d.read()
			return
		case <-superseded:
			return
		case <-ctx.Done():
			return
		}
	}
}

// waitLimit returns how long the request may wait and, for a follower, a channel
// that closes when it has another partition to fetch, or has fetched again.
func (d *delayedFetch) waitLimit() (time.Duration, <-chan struct{}) {
	if follower := d.template.ReplicaID; follower >= 0 {
		return d.service.options.Replicas.FollowerWait(follower, d.request)
	}
	return time.Duration(d.request.MaxWaitMillis) * time.Millisecond, nil
}

// read shares the byte limit among the active entries in turn, and reports
// whether the response is due.
func (d *delayedFetch) read() (due bool) {
	s := d.session
	s.collectNotified()
	s.active = slices.DeleteFunc(s.active, func(e *cachedPartition) bool { return e.forgotten })
	slices.SortFunc(s.active, func(a, b *cachedPartition) int { return cmp.Compare(a.order, b.order) })

	image := d.service.options.Image()
	takenBytes, availableBytes := 0, 0
	for _, e := range s.active {
		if e.isStale || e.hasBacklog() {
			d.readEntry(e, image, d.maxBytes-takenBytes, takenBytes == 0)
		}
		size := e.result.Region.Size
		availableBytes += size
		if size > 0 && e.result.More { // waiting would add nothing from this partition
			availableBytes += max(int(e.position.maxBytes)-size, 0)
			// Kafka fills the rest of the partition's share with part of a batch, so later partitions do not get it.
			size = max(size, min(int(e.position.maxBytes), d.maxBytes-takenBytes))
		}
		takenBytes += size
		due = due || e.needsAction()
		d.followerHasNews = d.followerHasNews || e.result.News
	}
	return due || availableBytes >= d.minBytes
}

// readEntry gives the first partition that has data one whole batch whatever the
// limits, or a consumer behind a large batch would be stuck for good.
func (d *delayedFetch) readEntry(e *cachedPartition, image *metadata.Image, bytesLeft int, isFirst bool) {
	e.result.Region.Release()
	e.isStale = false
	partition, err := d.resolve(e.key, image)
	e.watch(partition) // before the read, so that no change falls between the two
	if err == nil {
		request := d.template
		request.Offset = e.position.offset
		request.FollowerLogStart, request.Follower = e.position.logStart, e.position.follower
		request.CurrentLeaderEpoch = e.position.currentLeaderEpoch
		request.LastFetchedEpoch = e.position.lastFetchedEpoch
		request.MaxBytes = max(min(int(e.position.maxBytes), bytesLeft), 0)
		request.AtLeastOne = isFirst
		e.result, err = partition.Read(request)
		e.isCrowdedOut = request.MaxBytes > 0 && e.result.More && e.result.Region.Size == 0
	}
	if e.err = err; err != nil {
		e.result = replica.ReadResult{PreferredReplica: -1, Claim: e.result.Claim}
	}
}

// confirm withdraws the answers that would move a consumer, unless this broker is sure to lead.
func (d *delayedFetch) confirm(ctx context.Context) {
	var claims []replica.Claim
	var claimants []*cachedPartition
	for _, e := range d.session.active {
		if claim := e.result.Claim; claim != nil {
			claims, claimants = append(claims, *claim), append(claimants, e)
		}
	}
	if len(claims) == 0 {
		return
	}
	for at, err := range d.service.options.Replicas.Confirm(ctx, claims...) {
		if err != nil {
			claimants[at].result, claimants[at].err = replica.ReadResult{PreferredReplica: -1}, err
		}
	}
}

func (d *delayedFetch) resolve(key partitionKey, image *metadata.Image) (*replica.Partition, error) {
	var topic *metadata.Topic
	if d.request.Version < topicIDsVersion {
		topic = image.Topic(key.topic)
	} else if topic = image.TopicByID(key.topicID); topic != nil {
		key.topic = topic.Name
	} else {
		return nil, kerr.UnknownTopicID
	}
	if d.mayRead != nil && !d.mayRead(key.topic) {
		return nil, kerr.TopicAuthorizationFailed
	}
	if d.refuse != nil {
		if err := d.refuse(key.topic, key.partition); err != nil {
			return nil, err
		}
	}
	if topic.Partition(key.partition) == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return d.service.options.Replicas.Partition(protocol.PartitionID{Topic: topic.ID, Partition: key.partition})
}

// hasBacklog reports whether there is data at the entry's position.
func (e *cachedPartition) hasBacklog() bool { return e.result.Region.Size > 0 || e.result.More }

// needsAction reports whether the client must do something other than wait.
func (e *cachedPartition) needsAction() bool {
	return e.err != nil || e.result.Diverging != nil || e.result.PreferredReplica >= 0
}
