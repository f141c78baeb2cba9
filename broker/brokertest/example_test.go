package brokertest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
)

// inTest gives an example the t that a test has.
func inTest(test func(t testing.TB)) { fmt.Print(runOwnTest(test).failures) }

func ExampleStart() {
	inTest(func(t testing.TB) {
		c := brokertest.Start(t, brokertest.Topic("orders", 6))
		client, _ := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
		defer client.Close()

		record, err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "orders", Key: []byte("customer-42")}).First()
		fmt.Println(record.Partition, record.Offset, err)
	})
	// Output: 3 0 <nil>
}

func ExampleCluster_Crash() {
	inTest(func(t testing.TB) {
		c := brokertest.Start(t, brokertest.Brokers(3), brokertest.Topic("orders", 1))

		leader := c.Leader(t, "orders", 0)
		c.Crash(t, leader)
		fmt.Println("another broker leads:", c.Leader(t, "orders", 0) != leader)

		c.Restart(t, leader)
		c.MoveLeader(t, "orders", 0, leader)
		fmt.Println("the first leads again:", c.Leader(t, "orders", 0) == leader)
	})
	// Output:
	// another broker leads: true
	// the first leads again: true
}

func ExampleCluster_Inject() {
	inTest(func(t testing.TB) {
		c := brokertest.Start(t, brokertest.Topic("orders", 1))
		client, _ := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
		defer client.Close()

		rule := c.Inject(t, brokertest.Fault{API: "Produce", Topic: "orders", Error: "INVALID_RECORD", Times: 1})
		err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "orders"}).FirstErr()
		fmt.Printf("%.14s after %d hit\n", err, rule.Fired())
	})
	// Output: INVALID_RECORD after 1 hit
}
