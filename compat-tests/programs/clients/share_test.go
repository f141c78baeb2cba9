package clients

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// TestShareGroup has two Java share consumers, one in each acquire mode, work
// through records on several brokers with every type of acknowledgement. Those that
// they give up reach a dead-letter topic, which the brokers create.
func TestShareGroup(t *testing.T) {
	cluster := programs.Start(t, 3, map[string]string{"errors.deadletterqueue.auto.create.topics.enable": "true"})
	topic, group := cluster.CreateTopic(partitions), programs.Name("workers")
	queue := "dlq." + group
	cluster.Tool("kafka-configs.sh", "--alter", "--group", group, "--add-config", "share.auto.offset.reset=earliest,share.delivery.count.limit=3,"+
		"errors.deadletterqueue.copy.record.enable=true,errors.deadletterqueue.topic.name="+queue)

	outcomes := map[string][]string{
		"accept":  {"1\taccept"},
		"reject":  {"1\treject"},
		"renew":   {"1\trenew", "1\taccept"},
		"release": {"1\trelease", "2\trelease", "3\trelease"},
	}
	var records []*kgo.Record
	var want, wantLetters []string
	for n := range 5 * partitions {
		for key, deliveries := range outcomes {
			value := fmt.Sprint(key, n)
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % partitions), Key: []byte(key), Value: []byte(value)})
			if key == "reject" || key == "release" {
				wantLetters = append(wantLetters, fmt.Sprint(value, " after ", len(deliveries)))
			}
			for _, delivery := range deliveries {
				want = append(want, value+"\t"+delivery)
			}
		}
	}

	start := func(options ...string) *programs.Process {
		return programs.Launch(t, java4.driver(cluster, "share4", append(options, "topic="+topic, "group="+group)...))
	}
	batched, limited := start(), start("set.share.acquire.mode=record_limit", "set.max.poll.records=3")
	cluster.AwaitShareMembers(group, 2)
	cluster.Produce(records)
	batched.Await(func() error {
		if got := len(batched.Lines()) + len(limited.Lines()); got < len(want) || len(limited.Lines()) == 0 {
			return fmt.Errorf("%d of %d deliveries; the other consumer says: %s", got, len(want), limited.Stderr())
		}
		return nil
	})
	require.NoError(t, batched.Finish())
	require.NoError(t, limited.Finish())
	require.ElementsMatch(t, want, append(batched.Lines(), limited.Lines()...))
	cluster.AwaitShareMembers(group, 0)

	var letters []string
	for _, r := range cluster.AwaitRecords(queue, len(wantLetters)) {
		require.Equal(t, "__dlq.errors.delivery.count", r.Headers[4].Key)
		letters = append(letters, fmt.Sprintf("%s after %s", r.Value, r.Headers[4].Value))
	}
	require.ElementsMatch(t, wantLetters, letters)
}
