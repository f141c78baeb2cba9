package programs

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AwaitShareMembers waits until a share group has that many members, each with
// partitions and at the group's epoch.
func (c *Cluster) AwaitShareMembers(group string, members int) {
	client := c.Client()
	Eventually(c.t, func() error {
		response, err := (&kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}}).RequestWith(c.Context(), client)
		if err != nil {
			return err
		}
		described := response.Groups[0]
		for _, m := range described.Members {
			if m.MemberEpoch != described.GroupEpoch || len(m.Assignment.TopicPartitions) == 0 {
				return fmt.Errorf("member %s of %s has yet to get its assignment", m.MemberID, group)
			}
		}
		if len(described.Members) != members {
			return fmt.Errorf("%s has %d members, not %d", group, len(described.Members), members)
		}
		return kerr.ErrorForCode(described.ErrorCode)
	})
}
