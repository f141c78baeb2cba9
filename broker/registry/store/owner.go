package store

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// electionProtocol is the type of the group in which other registries elect their one writer.
const electionProtocol = "sr"

// checkNoOwner refuses a write while another registry runs, which gives out ids on the belief
// that it alone writes.
//
// It is asked only when the log does not end with a record of ours. That is enough, because
// Confluent's registry joins its group and then writes a record before it gives any id. A write of
// ours before that record is read by it, and one after it loses its race and comes here.
func checkNoOwner(ctx context.Context, cluster *launch.Cluster, image *metadata.Image) error {
	l := link{cluster: cluster}
	defer l.close()
	for _, broker := range image.Brokers() {
		if !broker.IsActive() {
			continue
		}
		response, err := l.do(ctx, broker.ID, &kmsg.ListGroupsRequest{
			Version: 4, StatesFilter: []string{"PreparingRebalance", "CompletingRebalance", "Stable"},
		})
		if err != nil {
			return err
		}
		listed := response.(*kmsg.ListGroupsResponse)
		if err := protocol.ErrorOf(listed.ErrorCode, nil); err != nil {
			return err
		}
		for _, group := range listed.Groups {
			if group.ProtocolType == electionProtocol {
				return catalog.Errorf(catalog.NotPermitted, "Another schema registry, in the group %.100q, owns the "+
					"topic %s, so this one only reads; write through that one, or stop it", group.Group, topicName)
			}
		}
	}
	return nil
}
