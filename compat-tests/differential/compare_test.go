package differential

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func transcriptOf(replies ...kmsg.Response) *suite.Transcript {
	tr := &suite.Transcript{Prefix: "run-"}
	for _, reply := range replies {
		tr.Exchanges = append(tr.Exchanges, suite.Exchange{Request: reply.RequestKind(), Response: reply})
	}
	return tr
}

func fetched(edit func(*kmsg.FetchResponseTopic)) *suite.Transcript {
	topic := kmsg.FetchResponseTopic{Topic: "run-t1", Partitions: []kmsg.FetchResponseTopicPartition{
		{Partition: 0, RecordBatches: suite.NewBatch("a").Bytes()}, {Partition: 1, RecordBatches: []byte{}},
	}}
	edit(&topic)
	return transcriptOf(&kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{topic}})
}

func TestCompareFindsRealDifferences(t *testing.T) {
	kafka := fetched(func(*kmsg.FetchResponseTopic) {})
	require.Empty(t, compare(kafka, kafka))
	for want, edit := range map[string]func(*kmsg.FetchResponseTopic){
		"[1].ErrorCode: Klamm OFFSET_OUT_OF_RANGE": func(f *kmsg.FetchResponseTopic) { f.Partitions[1].ErrorCode = kerr.OffsetOutOfRange.Code },
		"[1].RecordBatches: Klamm null":            func(f *kmsg.FetchResponseTopic) { f.Partitions[1].RecordBatches = nil },
		`Value: Klamm "b", Kafka "a"`:              func(f *kmsg.FetchResponseTopic) { f.Partitions[0].RecordBatches = suite.NewBatch("b").Bytes() },
		"wrong checksum":                           func(f *kmsg.FetchResponseTopic) { f.Partitions[0].RecordBatches[30]++ },
		"Klamm list in the order 1, 0":             func(f *kmsg.FetchResponseTopic) { slices.Reverse(f.Partitions) },
		"Klamm (absent)":                           func(f *kmsg.FetchResponseTopic) { f.Partitions = f.Partitions[:1] },
	} {
		problems := compare(fetched(edit), kafka)
		require.Len(t, problems, 1, want)
		assert.Contains(t, problems[0], want)
	}
}

func TestCompareRanksIDs(t *testing.T) {
	ids := func(first, second int64) *suite.Transcript {
		return transcriptOf(&kmsg.InitProducerIDResponse{ProducerID: first}, &kmsg.InitProducerIDResponse{ProducerID: second})
	}
	assert.Empty(t, compare(ids(7, 3), ids(1000, 1001)))
	assert.NotEmpty(t, compare(ids(7, 7), ids(1000, 1001)), "an id given out twice")
	assert.NotEmpty(t, compare(ids(7, -1), ids(1000, 1001)), "no id")
}

func TestCompareHidesClocksAndWording(t *testing.T) {
	appended := func(timeMs int64, message string) *suite.Transcript {
		return transcriptOf(&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{
			Partitions: []kmsg.ProduceResponseTopicPartition{{LogAppendTime: timeMs, ErrorMessage: &message}},
		}}})
	}
	now := time.Now().UnixMilli()
	assert.Empty(t, compare(appended(now, "ours"), appended(now-5, "theirs")))
	assert.NotEmpty(t, compare(appended(-1, ""), appended(now, "")))
	assert.NotEmpty(t, compare(appended(suite.BaseTime, ""), appended(suite.BaseTime+1, "")))
}

func TestCoverageNamesGaps(t *testing.T) {
	var c coverage
	c.add(&suite.Transcript{Exchanges: []suite.Exchange{{Request: &kmsg.MetadataRequest{Version: 1}}}})
	assert.Equal(t, []string{"Metadata v0", "Metadata v2"}, c.gaps(map[kmsg.Key]suite.Range{kmsg.Metadata: {Min: 0, Max: 2}}))
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	s := newSequence(1)
	first, second := s[3], s[28]
	assert.Equal(t, sequence{first, second}, shrink(s, func(s sequence) bool {
		return slices.Contains(s, first) && slices.Contains(s, second)
	}))
}

// Two Klamms must agree with each other, or a sequence depends on timing.
func TestSequencesAreRepeatable(t *testing.T) {
	settings, err := suite.Settings(conformance.Cases())
	require.NoError(t, err)
	p := pair{suite.StartKlamm(t, 1, settings), suite.StartKlamm(t, 1, settings)}
	for seed := range uint64(len(themes)) {
		problems, sent := p.play(t.Context(), themeOf(seed), newSequence(seed))
		require.Empty(t, problems, "seed %d", seed)
		require.Greater(t, len(sent.Exchanges), stepsPerSequence/2)
	}
}

func TestOnlyKafkaIsAskedAgain(t *testing.T) {
	p := pair{suite.StartKlamm(t, 1, nil), suite.StartKlamm(t, 1, nil)}
	// strays has one cluster send a request too many in its first few runs.
	strays := func(cluster *suite.Cluster, runs int) string {
		return verdict(p.run(t.Context(), suite.Variant{Case: suite.Wire("strays", func(t *suite.T) {
			if t.Cluster == cluster && runs > 0 {
				runs--
				suite.Do(t, suite.Metadata(t.MissingTopic().Name))
			}
		})}))
	}
	assert.Empty(t, strays(p.kafka, maxKafkaRuns-1))
	assert.NotEmpty(t, strays(p.kafka, maxKafkaRuns))
	assert.NotEmpty(t, strays(p.klamm, 1))
}
