package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/meter"
)

func init() { register(spec{0, 2, smallRequestBytes}, describeCluster) }

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func describeCluster(ctx context.Context, c *caller, request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	switch request.EndpointType {
	case brokerEndpoints:
	case controllerEndpoints:
		response.ErrorCode = kerr.MismatchedEndpointType.Code
		response.ErrorMessage = new("this is a broker's listener, but the request is for a controller's")
		return response
	default:
		response.ErrorCode, response.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("the endpoint type is unknown")
		return response
	}
	response.ClusterID, response.ControllerID = c.view.Image.ClusterID(), c.adminBroker()
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = c.clusterOperations()
	}
	if meter.AsksForTotals(request) && c.mayOnCluster(opClusterAction) {
		c.Meter.Traffic.Totals().AddTo(response)
	}
	if health.AsksForReport(request) {
		c.addReport(ctx, response)
	}
	for _, broker := range c.view.Image.Brokers() {
		if a, ok := c.addressOf(broker); ok && (!broker.Fenced || request.IncludeFencedBrokers) {
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack, IsFenced: broker.Fenced,
			})
		}
	}
	return response
}

// addReport needs no right of its own, since whoever may write needs to know why that
// fails. As in Metadata, the caller learns only of the topics that it may describe.
func (c *caller) addReport(ctx context.Context, response *kmsg.DescribeClusterResponse) {
	report := c.Report(ctx)
	if report == nil {
		return
	}
	report.KeepTopics(c.mayDescribeTopic)
	if len(report.Refusals) > 0 && !c.mayOnCluster(opDescribe) {
		report.Refusals = []string{"the reason is shown only to users who may describe the cluster"} // it holds paths
	}
	report.AddTo(response)
}
