package client

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools/doctor"
	"github.com/klamm-io/klamm/protocol/record"
)

func newShell(t *testing.T, options ...brokertest.Option) (shell, *brokertest.Cluster) {
	t.Parallel()
	cluster := brokertest.Start(t, options...)
	return shell{T: t, address: cluster.Addrs()[0]}, cluster
}

// start runs a command in the background. It is interrupted before it would give up by itself.
func (s shell) start(args ...string) <-chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		ctx, cancel := context.WithTimeout(s.Context(), patience/2)
		defer cancel()
		ended <- s.stream(ctx, io.Discard, args...)
	}()
	return ended
}

func TestNothingWaitsForATopicThatHasGone(t *testing.T) {
	s, cluster := newShell(t)
	for _, c := range []struct {
		heldAPI string
		args    []string
		status  int
	}{
		{"ListOffsets", []string{"topic", "list"}, 0},
		{"ListOffsets", []string{"consume", "brief"}, exitNotFound},
		{"DescribeConfigs", []string{"topic", "describe", "brief"}, exitNotFound},
		{"DescribeConfigs", []string{"doctor"}, 0},
	} {
		s.ok("topic", "create", "brief")
		hold := cluster.Inject(t, brokertest.Fault{API: c.heldAPI, Delay: patience, Times: 1})
		ended := s.start(c.args...)
		s.eventually(func(t *assert.CollectT) { assert.Equal(t, 1, hold.Fired()) })
		s.ok("topic", "delete", "brief")
		hold.Remove()
		o := <-ended
		require.Equal(t, c.status, o.status, "%v: %s", c.args, o.err)
	}
}

func TestProduceStopsWhenTheBrokerHasLostRecords(t *testing.T) {
	s, cluster := newShell(t, brokertest.Topic("orders", 1))
	cluster.Inject(t, brokertest.Fault{API: "Produce", Error: "OUT_OF_ORDER_SEQUENCE_NUMBER", Times: 1})
	s.pipe("x\n").fails(exitFailure, "OUT_OF_ORDER_SEQUENCE_NUMBER", "produce", "orders")
}

func TestDoctorFindsAHangingTransaction(t *testing.T) {
	s, _ := newShell(t, brokertest.Topic("orders", 1), brokertest.Setting("transaction.partition.verification.enable", "false"))
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.Produce), 11) // later ones tell the coordinator
	client := s.client(kgo.TransactionalID("forgotten"), kgo.MaxVersions(versions))
	producerID, epoch, err := client.ProducerID(t.Context())
	require.NoError(t, err)
	batch := record.NewBuilder(record.Header{ProducerID: producerID, ProducerEpoch: epoch, Transactional: true})
	batch.Add(time.Now().UnixMilli(), nil, []byte("a"))
	response, err := (&kmsg.ProduceRequest{TransactionID: new("forgotten"), Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Finish()}}},
	}}).RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.Zero(t, response.Topics[0].Partitions[0].ErrorCode)
	s.eventually(func(t *assert.CollectT) {
		assert.Regexp(t, `(?s)"kind": "`+string(doctor.BlockingTransaction)+`.*no coordinator shows it.*it is hanging`, s.run("doctor", "--json", "--watch=100ms").out)
	})
}
