// Package workload drives a cluster with stock clients and records all that
// they do in a history. It needs nothing but a way to dial, so it runs alike
// against processes and inside testing/synctest, where franz-go needs the build
// tag synctests. Clients are paced, and ask only for what acks=all promises.
//
// It is not offered to other programs.
package workload

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Target is a cluster whose nodes have BrokerSettings.
type Target struct {
	Addrs []string
	// ClientOptions go to every client, for a dialer.
	ClientOptions []kgo.Opt
	// Brokers is how many there are. Their ids start at 1.
	Brokers int
}

// Plan chooses the workloads. Idempotent producers, a reader at each isolation
// level and a probe of offsets are part of every plan.
type Plan struct {
	// Seed drives the clients' choices.
	Seed       uint64
	Partitions int32
	Replicas   int16
	// MinISR is the lowest min.insync.replicas that a topic ever has.
	MinISR int
	// OnDefaults leaves Replicas and MinISR unsaid: they are what the cluster should choose.
	OnDefaults bool
	// SoleReplica gives one of the topics a single replica.
	SoleReplica bool
	// TopicSettings are given to every topic.
	TopicSettings map[string]string
	// Interval is the mean pause between one client's operations.
	Interval time.Duration
	// Lifetime is the mean time after which a client crashes or leaves, and is
	// replaced. Zero means never.
	Lifetime time.Duration
	// Patience is how long a healed cluster may take over any one step.
	Patience time.Duration
	// MaxDecodeTime is more than a client takes from reading a response to buffering
	// its records. A redelivery within that time of another fetch can go unnoticed.
	MaxDecodeTime time.Duration

	ClassicGroup, ConsumerGroup, ShareGroup, StreamsGroup bool
	// Transactors write to several partitions and read each other's writes.
	OlderTransactions, Transactions bool
	// Pipelines copy a topic exactly once, with offsets in their transactions.
	OlderPipeline, Pipeline bool
	Compaction              bool
	// Admin reassigns, elects, adds partitions, changes settings and deletes records.
	Admin bool
	// Recreation deletes a topic and makes it again, over and over.
	Recreation bool
	// Zombies are producers and members that try to commit after being replaced.
	Zombies bool
}

func (p Plan) replicasOf(topic string) int16 {
	if p.SoleReplica && topic == plainTopic {
		return 1
	}
	return p.Replicas
}

// FullPlan runs every workload.
func FullPlan(seed uint64) Plan {
	return Plan{
		Seed: seed, Partitions: 3, Replicas: 3, MinISR: 2,
		TopicSettings: map[string]string{"internal.segment.bytes": "16384", "index.interval.bytes": "512"},
		Interval:      200 * time.Millisecond, Lifetime: time.Minute, Patience: 3 * time.Minute, MaxDecodeTime: 3 * time.Second,
		ClassicGroup: true, ConsumerGroup: true, ShareGroup: true, OlderTransactions: true, Transactions: true,
		OlderPipeline: true, Pipeline: true, Compaction: true, Admin: true, Recreation: true, Zombies: true,
		StreamsGroup: true,
	}
}

// RandomPlan runs about a third of the workloads, for a run of some tens of seconds.
func RandomPlan(random *rand.Rand) Plan {
	p := FullPlan(random.Uint64())
	for _, enabled := range []*bool{
		&p.ClassicGroup, &p.ConsumerGroup, &p.ShareGroup, &p.OlderTransactions, &p.Transactions,
		&p.OlderPipeline, &p.Pipeline, &p.Compaction, &p.Admin, &p.Recreation, &p.Zombies,
	} {
		*enabled = random.IntN(3) == 0
	}
	p.StreamsGroup = p.Seed%4 == 0
	p.Partitions = 1 + random.Int32N(3)
	p.Interval = pick(random, 150*time.Millisecond, 300*time.Millisecond, 500*time.Millisecond)
	p.Lifetime = pick(random, 0, 0, 10*time.Second, 10*time.Second, 30*time.Second, 30*time.Second, 3*time.Second) // the last is a storm of rebalances
	p.TopicSettings["internal.segment.bytes"] = strconv.Itoa(pick(random, 2<<10, 8<<10, 1<<20))
	p.TopicSettings["index.interval.bytes"] = strconv.Itoa(pick(random, 0, 256, 4096))
	return p
}

const (
	heartbeatInterval  = time.Second
	sessionTimeout     = 6 * time.Second
	transactionTimeout = 8 * time.Second
	shareDeliveryLimit = "25"
)

// BrokerSettings shortens the timers of groups and cleaning, and keeps the
// internal topics small.
func BrokerSettings() map[string]string {
	heartbeatMs, sessionMs := milliseconds(heartbeatInterval), milliseconds(sessionTimeout)
	return map[string]string{
		"auto.create.topics.enable":       "false",
		"log.cleaner.backoff.ms":          "1000",
		"log.retention.check.interval.ms": "5000",

		"offsets.topic.num.partitions":                 "3",
		"transaction.state.log.num.partitions":         "3",
		"share.coordinator.state.topic.num.partitions": "3",

		"group.consumer.min.heartbeat.interval.ms": heartbeatMs,
		"group.consumer.heartbeat.interval.ms":     heartbeatMs,
		"group.consumer.min.session.timeout.ms":    sessionMs,
		"group.consumer.session.timeout.ms":        sessionMs,
		"group.share.min.heartbeat.interval.ms":    heartbeatMs,
		"group.share.heartbeat.interval.ms":        heartbeatMs,
		"group.share.min.session.timeout.ms":       sessionMs,
		"group.share.session.timeout.ms":           sessionMs,
		"group.share.min.record.lock.duration.ms":  "4000",
		"group.share.record.lock.duration.ms":      "4000",
		"group.share.max.delivery.count.limit":     shareDeliveryLimit,

		"group.streams.min.heartbeat.interval.ms":  heartbeatMs,
		"group.streams.heartbeat.interval.ms":      heartbeatMs,
		"group.streams.min.session.timeout.ms":     sessionMs,
		"group.streams.session.timeout.ms":         sessionMs,
		"group.streams.initial.rebalance.delay.ms": "300",
		"group.streams.num.standby.replicas":       "1",
	}
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
