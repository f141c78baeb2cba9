package transfer_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/protocol/record"
)

func batchAt(offset int64, values ...string) []byte {
	builder := record.NewBuilder(record.NoProducer)
	for _, value := range values {
		builder.Add(1, nil, []byte(value))
	}
	b := builder.Finish()
	b.Stamp(offset, 99)
	return b
}

// The broker's side, with steps that the importer would never send too.
func TestBrokerJudgesEachStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t)
		s.create("filled", 1, imported.Setting, "source")
		s.create("plain", 1)
		send := func(topic string, step imported.Step, batches []byte) (int64, error) {
			id := must(s.admin.ListTopics(t.Context()))[topic].ID
			reply := must((&kmsg.ProduceRequest{TimeoutMillis: 1000, UnknownTags: imported.Mark(), Topics: []kmsg.ProduceRequestTopic{{
				Topic: topic, TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batches, UnknownTags: step.Tags()}},
			}}}).RequestWith(t.Context(), s.client.Broker(1))).Topics[0].Partitions[0]
			return reply.BaseOffset, kerr.ErrorForCode(reply.ErrorCode)
		}
		span := func(from, until int64) imported.Step {
			return imported.Step{Source: "source", From: from, Until: until}
		}
		for range 2 {
			require.EqualValues(t, 7, must(send("filled", span(0, 7), slices.Concat(batchAt(2, "a"), batchAt(5, "b", "c")))))
		}
		damaged := batchAt(7, "d")
		damaged[len(damaged)-2]++
		for name, bad := range map[string]struct {
			topic   string
			step    imported.Step
			batches []byte
			want    error
		}{
			"a hole":           {"filled", span(8, 9), batchAt(8, "d"), kerr.OffsetOutOfRange},
			"across the end":   {"filled", span(6, 8), batchAt(6, "c", "d"), kerr.InvalidRecord},
			"out of order":     {"filled", span(7, 10), slices.Concat(batchAt(9, "d"), batchAt(7, "e")), kerr.InvalidRecord},
			"beyond its range": {"filled", span(7, 8), batchAt(8, "d"), kerr.InvalidRecord},
			"backwards":        {"filled", span(7, 6), nil, kerr.InvalidRequest},
			"too far":          {"filled", span(7, 1<<63-1), nil, kerr.InvalidRecord},
			"damaged":          {"filled", span(7, 8), damaged, kerr.CorruptMessage},
			"cut short":        {"filled", span(7, 8), damaged[:20], kerr.CorruptMessage},
			"another source":   {"filled", imported.Step{Source: "other", From: 7, Until: 8}, nil, kerr.PolicyViolation},
			"no import":        {"plain", span(0, 1), batchAt(0, "a"), kerr.PolicyViolation},
			"no source":        {"plain", imported.Step{Until: 1}, batchAt(0, "a"), kerr.PolicyViolation},
		} {
			_, err := send(bad.topic, bad.step, bad.batches)
			require.ErrorIs(t, err, bad.want, name)
		}
		require.Equal(t, []string{"2=a", "5=b", "6=c"}, s.read("filled", 0))
		require.Zero(t, s.committed("filled", 0)[0].LeaderEpoch, "the target's own")
		require.Empty(t, s.read("plain", 0))
	})
}

func TestTransactionFromBeforeTheMarkStillEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t)
		s.create("used", 1)
		end := s.begin("payer", "used", "paid")
		must(s.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: imported.Setting, Value: new("source")}}, "used"))
		require.Equal(t, "source", s.setting("used", imported.Setting))
		end(kgo.TryCommit)
		require.Equal(t, []string{"0=paid"}, s.read("used", 0))
	})
}
