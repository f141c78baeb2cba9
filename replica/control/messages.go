package control

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

// What nodes say to the active controller. Bytes behind a body are skipped, so
// a later release can add fields. A new kind of request, or a field that must not
// be skipped, waits for the metadata.Level of its release.
//
//	request = kind:u8 requestID:16 body
//	answer  = index:u64 errorCode:i16 (message | body)

var errMalformed = protocol.Errorf(kerr.InvalidRequest, "malformed data from a controller or broker")

type askKind uint8

const (
	askIndex askKind = iota // nothing but the index in the answer
	askRegister
	askHeartbeat
	askKafka
)

type request struct {
	kind askKind
	id   protocol.UUID // the same in every retry
	body []byte
}

func (q request) encode() []byte {
	return append(kbin.AppendUuid([]byte{byte(q.kind)}, q.id), q.body...)
}

func decodeRequest(data []byte) (request, error) {
	r := &kbin.Reader{Src: data}
	q := request{kind: askKind(r.Int8()), id: r.Uuid()}
	q.body = r.Src
	return q, check(r)
}

type answer struct {
	index uint64 // of the metadata once the request had taken effect
	body  []byte
}

func encodeAnswer(a answer, refusal error) []byte {
	dst := kbin.AppendInt16(kbin.AppendInt64(nil, int64(a.index)), protocol.Code(refusal))
	if refusal != nil {
		return append(dst, *protocol.Message(refusal)...)
	}
	return append(dst, a.body...)
}

// decodeAnswer returns the controller's refusal, if it is one, as the error.
func decodeAnswer(data []byte) (answer, error) {
	r := &kbin.Reader{Src: data}
	index, code := uint64(r.Int64()), r.Int16()
	if kind, ok := errors.AsType[*kerr.Error](kerr.ErrorForCode(code)); ok {
		return answer{}, protocol.Errorf(kind, "%s", r.Src)
	}
	return answer{index: index, body: r.Src}, check(r)
}

func check(r *kbin.Reader) error {
	if !r.Ok() {
		return errMalformed
	}
	return nil
}

func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = kbin.AppendArrayLen(dst, len(items))
	for _, item := range items {
		dst = appendItem(dst, item)
	}
	return dst
}

func readList[T any](r *kbin.Reader, readItem func(*kbin.Reader) T) (items []T) {
	for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
		items = append(items, readItem(r))
	}
	return items
}

func appendPartitionID(dst []byte, id protocol.PartitionID) []byte {
	return kbin.AppendInt32(kbin.AppendUuid(dst, id.Topic), id.Partition)
}

func readPartitionID(r *kbin.Reader) protocol.PartitionID {
	return protocol.PartitionID{Topic: r.Uuid(), Partition: r.Int32()}
}

func encodeKafkaRequest(req kmsg.Request) []byte {
	return req.AppendTo(kbin.AppendInt16(kbin.AppendInt16(nil, req.Key()), req.GetVersion()))
}

func decodeKafkaRequest(body []byte) (kmsg.Request, error) {
	r := &kbin.Reader{Src: body}
	key, version := r.Int16(), r.Int16()
	req := kmsg.RequestForKey(key)
	if req == nil || version < 0 || version > req.MaxVersion() {
		return nil, protocol.Errorf(kerr.UnsupportedVersion, "the controller does not know version %d of request %d", version, key)
	}
	req.SetVersion(version)
	if !r.Ok() || req.ReadFrom(r.Src) != nil {
		return nil, errMalformed
	}
	return req, nil
}

func encodeRegistration(g controller.Registration) []byte {
	dst := kbin.AppendUuid(kbin.AppendInt32(nil, g.NodeID), g.Incarnation)
	dst = appendList(dst, g.Directories, func(dst []byte, id protocol.UUID) []byte { return kbin.AppendUuid(dst, id) })
	dst = kbin.AppendCompactString(dst, g.Rack)
	dst = appendList(dst, g.Endpoints, func(dst []byte, e metadata.Endpoint) []byte {
		return kbin.AppendInt32(kbin.AppendCompactString(kbin.AppendCompactString(dst, e.Listener), e.Host), e.Port)
	})
	dst = kbin.AppendInt64(kbin.AppendInt64(dst, g.CleanShutdownEpoch), int64(g.AppliedIndex))
	dst = kbin.AppendInt64(kbin.AppendInt32(dst, g.MinISR), int64(g.SeenIndex))
	dst = appendList(dst, g.Copies, func(dst []byte, c controller.Copy) []byte {
		return kbin.AppendUuid(appendPartitionID(dst, c.PartitionID), c.Directory)
	})
	return appendList(dst, g.Missing, appendPartitionID)
}

func decodeRegistration(body []byte) (controller.Registration, error) {
	r := &kbin.Reader{Src: body}
	g := controller.Registration{
		NodeID:      r.Int32(),
		Incarnation: r.Uuid(),
		Directories: readList(r, func(r *kbin.Reader) protocol.UUID { return r.Uuid() }),
		Rack:        r.CompactString(),
		Endpoints: readList(r, func(r *kbin.Reader) metadata.Endpoint {
			return metadata.Endpoint{Listener: r.CompactString(), Host: r.CompactString(), Port: r.Int32()}
		}),
		CleanShutdownEpoch: r.Int64(),
		AppliedIndex:       uint64(r.Int64()),
		MinISR:             r.Int32(),
	}
	if len(r.Src) > 0 {
		g.SeenIndex = uint64(r.Int64())
	}
	if len(r.Src) > 0 {
		g.Copies = readList(r, func(r *kbin.Reader) controller.Copy {
			return controller.Copy{PartitionID: readPartitionID(r), Directory: r.Uuid()}
		})
		g.Missing = readList(r, readPartitionID)
	}
	return g, check(r)
}

func encodeHeartbeat(h controller.Heartbeat) []byte {
	dst := kbin.AppendInt64(kbin.AppendInt32(nil, h.NodeID), h.Epoch)
	dst = kbin.AppendBool(kbin.AppendInt64(dst, int64(h.AppliedIndex)), h.WantShutdown)
	dst = appendList(dst, h.LogEnds, func(dst []byte, e controller.LogEnd) []byte {
		return kbin.AppendInt64(kbin.AppendInt32(appendPartitionID(dst, e.PartitionID), e.LeaderEpoch), e.End)
	})
	dst = kbin.AppendInt32(appendList(dst, h.Offline, appendPartitionID), h.MinISR)
	return appendList(dst, h.Unwritable, appendPartitionID)
}

func decodeHeartbeat(body []byte) (controller.Heartbeat, error) {
	r := &kbin.Reader{Src: body}
	h := controller.Heartbeat{
		NodeID:       r.Int32(),
		Epoch:        r.Int64(),
		AppliedIndex: uint64(r.Int64()),
		WantShutdown: r.Bool(),
		LogEnds: readList(r, func(r *kbin.Reader) controller.LogEnd {
			return controller.LogEnd{PartitionID: readPartitionID(r), LeaderEpoch: r.Int32(), End: r.Int64()}
		}),
		Offline: readList(r, readPartitionID),
	}
	if len(r.Src) > 0 {
		h.MinISR = r.Int32()
	}
	if len(r.Src) > 0 {
		h.Unwritable = readList(r, readPartitionID)
	}
	return h, check(r)
}

func encodeHeartbeatReply(h controller.HeartbeatReply) []byte {
	return appendList(kbin.AppendBool(kbin.AppendBool(nil, h.Fenced), h.MayShutDown), h.WantLogEnds, appendPartitionID)
}

func decodeHeartbeatReply(body []byte) (controller.HeartbeatReply, error) {
	r := &kbin.Reader{Src: body}
	h := controller.HeartbeatReply{Fenced: r.Bool(), MayShutDown: r.Bool(), WantLogEnds: readList(r, readPartitionID)}
	return h, check(r)
}
