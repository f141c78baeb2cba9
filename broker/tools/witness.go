package tools

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
)

// witness is one broker's part in a survey.
type witness struct {
	id      int32 // negative for a seed that has not said who it is
	broker  *kgo.Broker
	address string // empty for a seed
	// silence is why it gave no answer. The rest is then empty.
	silence error
	quorum  health.Quorum
	// doubt is why the quorum's Contact is not known.
	doubt error
	// report is nil from Kafka, and from a Klamm that is too old to give one.
	report *health.Report
}

func newWitness(id int32, address string, broker *kgo.Broker) *witness {
	return &witness{id: id, address: address, broker: broker, quorum: health.Quorum{Leader: health.NoNode}}
}

// question returns when the broker has answered or ctx has ended.
func (w *witness) question(ctx context.Context, client *kgo.Client) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "klamm", "1"
	versions, err := request.RequestWith(ctx, w.broker)
	if err != nil && ctx.Err() == nil { // The connection may have died while it was idle.
		versions, err = request.RequestWith(ctx, w.broker)
	}
	if w.silence = err; err != nil {
		return
	}
	offers := func(key kmsg.Key) bool {
		return slices.ContainsFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() })
	}
	if offers(kmsg.DescribeCluster) {
		reply, err := health.ReportRequest().RequestWith(ctx, w.broker)
		if w.silence = err; err != nil {
			return
		}
		w.report = health.ReportIn(reply)
	}
	switch {
	case w.report != nil:
		w.id, w.quorum = w.report.NodeID, w.report.Quorum
	case w.id < 0:
	case offers(kmsg.DescribeQuorum):
		w.askQuorum(ctx, client)
	default:
		w.askController(ctx)
	}
}

// askQuorum has the broker pass a question on to its controller, which it does until it has one.
// That would hold up all later requests, so it gets a connection of its own.
func (w *witness) askQuorum(ctx context.Context, client *kgo.Client) {
	aside, err := kgo.NewClient(append(slices.Clone(client.Opts()), kgo.SeedBrokers(w.address))...)
	if w.doubt = err; err != nil {
		return
	}
	defer aside.Close()
	reply, err := describeQuorum(ctx, aside.SeedBrokers()[0])
	switch {
	case err == nil:
		w.quorum = describedQuorum(&reply.Topics[0].Partitions[0], reply.Version)
	case ctx.Err() != nil, kerr.IsRetriable(err):
		w.quorum.Contact = health.OutOfContact
	default:
		w.doubt = err
	}
}

// voterSilence is how long a voter may go unheard. They call several times a second.
const voterSilence = 10 * time.Second

func describedQuorum(log *kmsg.DescribeQuorumResponseTopicPartition, version int16) health.Quorum {
	quorum := health.Quorum{Contact: health.InContact, Leader: log.LeaderID}
	if version == 0 {
		return quorum // It does not tell when each voter was heard.
	}
	var latestMs int64 // by the leader's clock
	for _, voter := range log.CurrentVoters {
		latestMs = max(latestMs, voter.LastFetchTimestamp)
	}
	for _, voter := range log.CurrentVoters {
		quorum.Voters = append(quorum.Voters, voter.ReplicaID)
		if voter.ReplicaID == log.LeaderID || voter.LastFetchTimestamp > max(0, latestMs-voterSilence.Milliseconds()) {
			quorum.InReach = append(quorum.InReach, voter.ReplicaID)
		}
	}
	slices.Sort(quorum.Voters)
	slices.Sort(quorum.InReach)
	return quorum
}

// askController serves a cluster that shows no quorum: one on ZooKeeper, or a hosted one.
func (w *witness) askController(ctx context.Context) {
	reply, err := requestMetadata(ctx, w.broker, []kmsg.MetadataRequestTopic{})
	switch {
	case err != nil:
		w.doubt = err
	case reply.ControllerID >= 0:
		w.quorum.Contact, w.quorum.Leader = health.InContact, reply.ControllerID
	default:
		w.quorum.Contact = health.OutOfContact
	}
}

// compare ranks the better informed witness higher.
func (w *witness) compare(other *witness) int {
	rank := func(w *witness) int {
		return slices.Index([]health.Contact{"", health.OutOfContact, health.InContact}, w.quorum.Contact)
	}
	index := func(w *witness) uint64 {
		if w.report == nil {
			return 0
		}
		return w.report.MetadataIndex
	}
	return cmp.Or(cmp.Compare(rank(w), rank(other)), cmp.Compare(index(w), index(other)), cmp.Compare(other.id, w.id))
}
