package programs

import "fmt"

// QuickHeartbeats are broker settings under which a consumer group settles in well under a second.
var QuickHeartbeats = map[string]string{
	"group.consumer.min.heartbeat.interval.ms": "100",
	"group.consumer.heartbeat.interval.ms":     "200",
	"group.consumer.assignment.interval.ms":    "0",
}

// AwaitConsumers is AwaitMembers for a group of the consumer protocol.
func (c *Cluster) AwaitConsumers(group string, members int) {
	c.t.Helper()
	Eventually(c.t, func() error {
		described, err := c.Admin.DescribeConsumerGroups(c.Context(), group)
		if g := described[group]; err == nil && (g.State != "Stable" && g.State != "Empty" || len(g.Members) != members) {
			return fmt.Errorf("%s is %q with %d members, not at rest with %d", group, g.State, len(g.Members), members)
		}
		return err
	})
}
