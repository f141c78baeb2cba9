package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
)

// survey is what every broker says of itself, asked all at once.
//
// A broker that has lost its controller goes on describing the cluster as it last knew
// it, with every replica in sync. So nothing is believed until the brokers have been
// heard, and the metadata is then taken from the best informed of them. Those that were
// silent are not asked again, which keeps a look at a broken cluster quick.
type survey struct {
	client    *kgo.Client
	witnesses map[int32]*witness
	source    *witness
	quorum    health.Quorum
}

// answerTimeout is how long a broker has to answer a survey. It is longer than a
// broker takes to find that it has no controller.
func answerTimeout(client *kgo.Client) time.Duration { return max(5*time.Second, patience(client)/6) }

// DiscoverBrokers returns those that are offered to clients, which the client then knows
// too. It does not wait for a broker that hangs, but asks the next meanwhile.
func DiscoverBrokers(ctx context.Context, client *kgo.Client) ([]kmsg.MetadataResponseBroker, error) {
	const askNextAfter, maxAttempts = 500 * time.Millisecond, 8
	type result struct {
		reply *kmsg.MetadataResponse
		err   error
	}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, maxAttempts)
	for made := 0; ; made++ {
		if made < maxAttempts {
			attempts.Go(func() {
				reply, err := requestMetadata(ctx, client, []kmsg.MetadataRequestTopic{})
				results <- result{reply, err}
			})
		}
		select {
		case first := <-results:
			if first.err != nil {
				return nil, first.err
			}
			return first.reply.Brokers, nil
		case <-time.After(askNextAfter):
		}
	}
}

// surveyBrokers hears the brokers that are offered to clients. It also hears the given
// seeds, among which may be one that the cluster has given up but clients still reach.
func surveyBrokers(ctx context.Context, client *kgo.Client, seeds ...*kgo.Broker) (*survey, error) {
	offered, err := DiscoverBrokers(ctx, client)
	if err != nil {
		return nil, err
	}
	s := &survey{client: client, witnesses: map[int32]*witness{}}
	s.hear(ctx, offered, seeds...)
	var silence error
	for _, w := range s.witnesses {
		if w.silence != nil {
			silence = w.silence
		} else if s.source == nil || w.compare(s.source) > 0 {
			s.source = w
		}
	}
	if s.source == nil {
		silence = cmp.Or(silence, errors.New("the metadata names none"))
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("no broker answers: %w", silence))
	}
	s.quorum = s.weighQuorum()
	return s, context.Cause(ctx)
}

// hear passes over the offered brokers that have been heard before.
func (s *survey) hear(ctx context.Context, offered []kmsg.MetadataResponseBroker, seeds ...*kgo.Broker) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout(s.client))
	defer cancel()
	var heard []*witness
	for _, b := range offered {
		if s.witnesses[b.NodeID] == nil {
			heard = append(heard, newWitness(b.NodeID, addressOf(b), s.client.Broker(int(b.NodeID))))
		}
	}
	for _, seed := range seeds {
		heard = append(heard, newWitness(health.NoNode, "", seed))
	}
	var asking sync.WaitGroup
	for _, w := range heard {
		asking.Go(func() { w.question(ctx, s.client) })
	}
	asking.Wait()
	for _, w := range heard {
		// Seeds come last: one that answers does not excuse an advertised address that fails.
		if w.id >= 0 && s.witnesses[w.id] == nil {
			s.witnesses[w.id] = w
		}
	}
}

// weighQuorum takes one broker's word that there is a controller, since a majority has
// confirmed that. Without one, it gives the largest party of voters that any has seen.
func (s *survey) weighQuorum() health.Quorum {
	quorum := s.source.quorum
	for _, w := range s.witnesses {
		if w.silence == nil && w.quorum.Contact == quorum.Contact && len(w.quorum.InReach) > len(quorum.InReach) {
			quorum = w.quorum
		}
	}
	quorum.Voters, quorum.InReach = orEmpty(quorum.Voters), orEmpty(quorum.InReach)
	return quorum
}

func (s *survey) isSilent(id int32) bool {
	w := s.witnesses[id]
	return w != nil && w.silence != nil
}

// limit keeps the client from spending its patience on a cluster that is known to be broken.
func (s *survey) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	for _, w := range s.witnesses {
		cannotWrite := w.report != nil && len(w.report.Stalled)+len(w.report.Unwritable) > 0
		if w.silence != nil || w.quorum.Contact == health.OutOfContact || cannotWrite {
			return context.WithTimeout(ctx, answerTimeout(s.client))
		}
	}
	return context.WithCancel(ctx)
}

// metadata describes the named topics, or all if there are no names. It leaves each topic's error in the reply.
func (s *survey) metadata(ctx context.Context, names []string) (*kmsg.MetadataResponse, error) {
	var topics []kmsg.MetadataRequestTopic
	for i := range names {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: &names[i]})
	}
	reply, err := requestMetadata(ctx, s.source.broker, topics)
	if err != nil { // It has gone since.
		return requestMetadata(ctx, s.client, topics)
	}
	return reply, nil
}

// logDirs leaves out the brokers that do not tell, for sizes need a right that many users lack.
func (s *survey) logDirs(ctx context.Context, brokers []kmsg.MetadataResponseBroker, only kadm.TopicsSet) kadm.DescribedAllLogDirs {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	brokers = slices.DeleteFunc(slices.Clone(brokers), func(b kmsg.MetadataResponseBroker) bool { return s.isSilent(b.NodeID) })
	described := make([]kadm.DescribedLogDirs, len(brokers))
	var asking sync.WaitGroup
	for i, b := range brokers {
		asking.Go(func() { described[i], _ = kadm.NewClient(s.client).DescribeBrokerLogDirs(ctx, b.NodeID, only) })
	}
	asking.Wait()
	all := kadm.DescribedAllLogDirs{}
	for i, b := range brokers {
		described[i].EachPartition(func(p kadm.DescribedLogDirPartition) {
			if p.IsFuture { // or it could be taken for the replica
				delete(described[i][p.Dir].Topics[p.Topic], p.Partition)
			}
		})
		all[b.NodeID] = described[i]
	}
	return all
}
