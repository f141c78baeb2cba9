package controller

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// ProducerIDBlockSize is how many producer ids a broker is given at once.
const ProducerIDBlockSize = 1000

func (d *decision) allocateProducerIDs(req *kmsg.AllocateProducerIDsRequest) *kmsg.AllocateProducerIDsResponse {
	resp := kmsg.NewPtrAllocateProducerIDsResponse()
	first := d.image.NextProducerID()
	if err := d.checkEpoch(req.BrokerID, req.BrokerEpoch); err != nil {
		resp.ErrorCode = protocol.Code(err)
	} else if first > math.MaxInt64-ProducerIDBlockSize {
		resp.ErrorCode = kerr.UnknownServerError.Code
	} else {
		d.emit(&metadata.ProducerIDsRecord{Next: first + ProducerIDBlockSize})
		resp.ProducerIDStart, resp.ProducerIDLen = first, ProducerIDBlockSize
	}
	return resp
}
