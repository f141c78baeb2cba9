package api

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
)

// The handlers of group APIs authorize the group. The coordinator authorizes topics,
// through the Client, and fits its answer to the request's version.

// groupClient writes the host as Kafka's tools show it, after a slash.
func groupClient(c *call) group.Client {
	client := group.Client{ID: c.clientID, Host: "/" + c.principal.Host, Connection: c.session.serial}
	if c.principal.hasACLs() {
		// The coordinator may keep these beyond the request, so they use a copy.
		frozen := new(c.principal)
		client.MayRead, client.MayDescribe = frozen.mayReadTopic, frozen.mayDescribeTopic
	}
	return client
}

// allowedGroups filters a request's group ids in place, and makes a result for
// each of the others.
func allowedGroups[Result any](
	who *principal, op kmsg.ACLOperation, ids *[]string, refuse func(id string, err error) Result,
) (refused []Result) {
	*ids = keepAllowed(*ids,
		func(id string, err error) { refused = append(refused, refuse(id, err)) },
		func(id string) error { return who.checkGroup(op, id) })
	return refused
}

// groupOperations fills the authorized-operations field of a described group.
func groupOperations(c *call, id string, isWanted bool, errorCode int16) int32 {
	if !isWanted || errorCode != 0 {
		return math.MinInt32
	}
	return c.principal.operationsOn(c.view.Image, kmsg.ACLResourceTypeGroup, id)
}
