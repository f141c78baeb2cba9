package programs

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Coordinator returns a group's coordinator, for the requests of streams groups, which the client cannot route.
func (c *Cluster) Coordinator(client *kgo.Client, group string) (kmsg.Requestor, error) {
	found := c.Admin.FindGroupCoordinators(c.Context(), group)[group]
	return client.Broker(int(found.NodeID)), found.Err
}

// DescribeStreamsGroup also asks for the topology's description.
func (c *Cluster) DescribeStreamsGroup(client *kgo.Client, group string) (none kmsg.StreamsGroupDescribeResponseGroup, _ error) {
	coordinator, err := c.Coordinator(client, group)
	request := &kmsg.StreamsGroupDescribeRequest{Groups: []string{group}, IncludeTopologyDescription: true}
	response, sendErr := request.RequestWith(c.Context(), coordinator)
	if err = cmp.Or(err, sendErr); err != nil {
		return none, err
	}
	return response.Groups[0], kerr.ErrorForCode(response.Groups[0].ErrorCode)
}
