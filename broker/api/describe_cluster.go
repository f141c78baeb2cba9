package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/meter"
)

// DescribeCluster returns the cluster's id and brokers (KIP-700). Klamm's own tools also use it, with tagged
// fields, to ask a node for its traffic and its health.
//
//	v1  the client says whether it expects brokers or controllers (KIP-919)
//	v2  can include fenced brokers (KIP-1073)
func init() {
	register(describeCluster, spec{versions: versions{0, 2}, maxBytes: smallRequestBytes})
}

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func describeCluster(ctx context.Context, c *call, request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	switch request.EndpointType {
	case brokerEndpoints:
	case controllerEndpoints:
		response.ErrorCode = kerr.MismatchedEndpointType.Code
		response.ErrorMessage = new("this is a broker's listener, but the request is for a controller's")
		return response
	default:
		response.ErrorCode = kerr.UnsupportedEndpointType.Code
		response.ErrorMessage = new("the endpoint type is unknown")
		return response
	}
	response.ClusterID, response.ControllerID = c.view.Image.ClusterID(), c.addresses.adminBroker(c.view.Image)
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = c.principal.clusterOperations(c.view.Image)
	}
	if meter.AsksForTotals(request) && c.principal.mayOnCluster(opClusterAction) {
		c.broker.Meter.Traffic.Totals().AddTo(response)
	}
	if health.AsksForReport(request) {
		addReport(ctx, c, response)
	}
	for _, broker := range c.view.Image.Brokers() {
		if a, ok := c.addresses.of(broker); ok && (!broker.Fenced || request.IncludeFencedBrokers) {
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack, IsFenced: broker.Fenced,
			})
		}
	}
	return response
}

// addReport needs no right of its own, since whoever may write needs to know why that
// fails. As in Metadata, the client learns only of the topics that it may describe.
func addReport(ctx context.Context, c *call, response *kmsg.DescribeClusterResponse) {
	report := c.broker.Report(ctx)
	if report == nil {
		return
	}
	report.KeepTopics(c.principal.mayDescribeTopic)
	if len(report.Refusals) > 0 && !c.principal.mayOnCluster(opDescribe) {
		report.Refusals = []string{"the reason is shown only to users who may describe the cluster"} // it holds paths
	}
	report.AddTo(response)
}
