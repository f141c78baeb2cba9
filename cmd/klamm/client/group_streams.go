package client

import (
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/broker/tools"
)

// printApplication adds a streams group's tasks and topics to its description.
func printApplication(o *output, g tools.Group) {
	var threads, topics [][]any
	for i, m := range g.Members {
		t := g.Application.Threads[m.ID]
		threads = append(threads, []any{
			fmt.Sprintf("#%d", i+1), t.ProcessID, t.Endpoint, strings.Join(t.Active, " "), strings.Join(t.Standby, " "),
		})
	}
	for _, topic := range g.Application.Topics {
		size := "missing"
		if topic.Partitions > 0 {
			size = tools.Plural(topic.Partitions, "partition")
		}
		topics = append(topics, []any{topic.Name, topic.Role, size})
	}
	if len(threads) > 0 {
		o.line("")
		o.table("MEMBER|PROCESS|ENDPOINT|ACTIVE TASKS|STANDBY TASKS", threads)
	}
	o.line("")
	o.table("TOPIC|ROLE|SIZE", topics)
}
