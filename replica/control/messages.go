package control

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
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
	askSeed       // needs metadata.Level2
	askSeedACLs   // needs metadata.Level2
	askReplicaFit // needs metadata.Level2
)

type request struct {
	kind askKind
	id   protocol.UUID // the same in every retry
	body []byte
}

func requestFields(c *codec.Codec, q *request) {
	codec.Int8(c, &q.kind)
	codec.UUID(c, &q.id)
	codec.Rest(c, &q.body)
}

func encode[T any](message T, fields func(*codec.Codec, *T)) []byte {
	return codec.Control.Append(nil, func(c *codec.Codec) { fields(c, &message) })
}

func decode[T any](data []byte, fields func(*codec.Codec, *T)) (message T, err error) {
	if codec.Control.Read(data, func(c *codec.Codec) { fields(c, &message) }) != nil {
		err = errMalformed
	}
	return message, err
}

type answer struct {
	index uint64 // of the metadata once the request had taken effect
	body  []byte
}

// codedAnswer is an answer as it travels. With an error code, its body is the message.
type codedAnswer struct {
	answer
	errorCode int16
}

func answerFields(c *codec.Codec, a *codedAnswer) {
	codec.Int64(c, &a.index)
	codec.Int16(c, &a.errorCode)
	codec.Rest(c, &a.body)
}

func encodeAnswer(a answer, refusal error) []byte {
	if refusal != nil {
		a.body = []byte(*protocol.Message(refusal))
	}
	return encode(codedAnswer{a, protocol.Code(refusal)}, answerFields)
}

// decodeAnswer returns the controller's refusal, if it is one, as the error.
func decodeAnswer(data []byte) (answer, error) {
	a, err := decode(data, answerFields)
	if kind, ok := errors.AsType[*kerr.Error](kerr.ErrorForCode(a.errorCode)); ok {
		return answer{}, protocol.Errorf(kind, "%s", a.body)
	}
	return a.answer, err
}

func encodeKafkaRequest(req kmsg.Request) []byte {
	return req.AppendTo(kbin.AppendInt16(kbin.AppendInt16(nil, req.Key()), req.GetVersion()))
}

func decodeKafkaRequest(body []byte) (kmsg.Request, error) {
	r := &kbin.Reader{Src: body}
	key, version := r.Int16(), r.Int16()
	req := kmsg.RequestForKey(key)
	if req == nil || version < 0 || version > req.MaxVersion() {
		return nil, protocol.Errorf(kerr.UnsupportedVersion,
			"the controller does not know version %d of request %d", version, key)
	}
	req.SetVersion(version)
	if !r.Ok() || req.ReadFrom(r.Src) != nil {
		return nil, errMalformed
	}
	return req, nil
}

// registrationFields is answered by the broker epoch.
func registrationFields(c *codec.Codec, r *controller.Registration) {
	codec.Int32(c, &r.NodeID)
	codec.UUID(c, &r.Incarnation)
	codec.List(c, &r.Directories, codec.UUID)
	codec.String(c, &r.Rack)
	codec.List(c, &r.Endpoints, func(c *codec.Codec, e *metadata.Endpoint) {
		codec.String(c, &e.Listener)
		codec.String(c, &e.Host)
		codec.Int32(c, &e.Port)
	})
	codec.Int64(c, &r.CleanShutdownEpoch)
	codec.Int64(c, &r.AppliedIndex)
	codec.Int32(c, &r.MinISR)
	if c.HasMore() {
		codec.Int64(c, &r.SeenIndex)
	}
	if c.HasMore() {
		codec.List(c, &r.Copies, func(c *codec.Codec, stored *controller.Copy) {
			codec.PartitionID(c, &stored.PartitionID)
			codec.UUID(c, &stored.Directory)
		})
		codec.List(c, &r.Missing, codec.PartitionID)
		codec.Bool(c, &r.IsCordoned)
	}
}

func heartbeatFields(c *codec.Codec, h *controller.Heartbeat) {
	codec.Int32(c, &h.NodeID)
	codec.Int64(c, &h.Epoch)
	codec.Int64(c, &h.AppliedIndex)
	codec.Bool(c, &h.WantShutdown)
	codec.List(c, &h.LogEnds, func(c *codec.Codec, e *controller.LogEnd) {
		codec.PartitionID(c, &e.PartitionID)
		codec.Int32(c, &e.LeaderEpoch)
		codec.Int64(c, &e.End)
	})
	codec.List(c, &h.Offline, codec.PartitionID)
	if c.HasMore() {
		codec.Int32(c, &h.MinISR)
	}
	if c.HasMore() {
		codec.List(c, &h.Unwritable, codec.PartitionID)
		codec.Bool(c, &h.IsCordoned)
		for i := range h.LogEnds {
			codec.Bool(c, &h.LogEnds[i].IsRepaired)
		}
	}
}

func heartbeatReplyFields(c *codec.Codec, r *controller.HeartbeatReply) {
	codec.Bool(c, &r.Fenced)
	codec.Bool(c, &r.MayShutDown)
	codec.List(c, &r.WantLogEnds, codec.PartitionID)
}
