package telemetry

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// Clients push OpenTelemetry's MetricsData, version 1, in Protocol Buffers. These are the fields that are read:
//
//	MetricsData      1 ResourceMetrics...
//	ResourceMetrics  1 Resource, 2 ScopeMetrics...
//	Resource         1 KeyValue...
//	ScopeMetrics     2 Metric...
//	Metric           1 name, and one of 5 Gauge, 7 Sum, or 9 to 11, which are distributions
//	Gauge            1 NumberDataPoint...
//	Sum              1 NumberDataPoint..., 2 temporality, 3 is monotonic
//	NumberDataPoint  7 KeyValue..., and one of 4 double, 6 integer
//	KeyValue         1 key, 2 AnyValue
//	AnyValue         one of 1 string, 2 boolean, 3 integer, 4 double
//
// The fields of a message may come in any order, so each is looked for in a pass of its own.

const deltaTemporality = 1

// point is one pushed value. Its bytes lie in the request.
type point struct {
	name       []byte
	attributes []attribute // its own, and then its resource's
	value      float64
	// isDelta says that the value is the change since the last push.
	isDelta, isMonotonic bool
}

type attribute struct{ key, value string }

// reader keeps its first error, and reads nothing after it.
type reader struct {
	err  error
	into *pushedSeries
}

func readOTLP(data []byte, into *pushedSeries) error {
	r := reader{into: into}
	r.each(data, 1, func(resourceMetrics []byte) {
		shared := r.attributes(r.bytes(resourceMetrics, 1), 1)
		r.each(resourceMetrics, 2, func(scope []byte) {
			r.each(scope, 2, func(metric []byte) { r.metric(metric, shared) })
		})
	})
	return r.err
}

func (r *reader) metric(metric []byte, shared []attribute) {
	p := point{name: r.bytes(metric, 1)}
	if !r.into.wants(p.name) {
		return
	}
	data := r.bytes(metric, 5)
	if sum := r.bytes(metric, 7); sum != nil {
		temporality, _ := r.number(sum, 2, protowire.VarintType)
		monotonic, _ := r.number(sum, 3, protowire.VarintType)
		data, p.isDelta, p.isMonotonic = sum, temporality == deltaTemporality, monotonic != 0
	}
	if data == nil {
		r.into.dropped++
	}
	r.each(data, 1, func(dataPoint []byte) {
		if !r.into.hasRoom() {
			r.into.dropped++
			return
		}
		if bits, has := r.number(dataPoint, 4, protowire.Fixed64Type); has {
			p.value = math.Float64frombits(bits)
		} else if bits, has := r.number(dataPoint, 6, protowire.Fixed64Type); has {
			p.value = float64(int64(bits))
		} else {
			return // nothing was recorded
		}
		p.attributes = append(r.attributes(dataPoint, 7), shared...)
		r.into.add(p)
	})
}

// attributes returns at most one more than a series may have.
func (r *reader) attributes(message []byte, field protowire.Number) (all []attribute) {
	r.each(message, field, func(pair []byte) {
		if len(all) <= maxLabels {
			all = append(all, attribute{clip(r.bytes(pair, 1)), r.text(r.bytes(pair, 2))})
		}
	})
	return all
}

// text is empty for a value that is a list, a map or bytes.
func (r *reader) text(value []byte) string {
	if truth, has := r.number(value, 2, protowire.VarintType); has {
		return strconv.FormatBool(truth != 0)
	}
	if integer, has := r.number(value, 3, protowire.VarintType); has {
		return strconv.FormatInt(int64(integer), 10)
	}
	if bits, has := r.number(value, 4, protowire.Fixed64Type); has {
		return strconv.FormatFloat(math.Float64frombits(bits), 'g', -1, 64)
	}
	return clip(r.bytes(value, 1))
}

// walk visits the encoded value of each field that has this number and type.
func (r *reader) walk(message []byte, field protowire.Number, kind protowire.Type, visit func(encoded []byte)) {
	for len(message) > 0 && r.err == nil {
		number, found, size := protowire.ConsumeField(message)
		if r.err = protowire.ParseError(size); r.err != nil {
			return
		}
		if number == field && found == kind {
			_, _, tagSize := protowire.ConsumeTag(message)
			visit(message[tagSize:size])
		}
		message = message[size:]
	}
}

// each visits a repeated field of messages.
func (r *reader) each(message []byte, field protowire.Number, visit func([]byte)) {
	r.walk(message, field, protowire.BytesType, func(encoded []byte) {
		value, _ := protowire.ConsumeBytes(encoded)
		visit(value)
	})
}

// bytes returns a string or a message, or nil.
func (r *reader) bytes(message []byte, field protowire.Number) (last []byte) {
	r.each(message, field, func(value []byte) { last = value })
	return last
}

func (r *reader) number(message []byte, field protowire.Number, kind protowire.Type) (last uint64, has bool) {
	r.walk(message, field, kind, func(encoded []byte) {
		if has = true; kind == protowire.VarintType {
			last, _ = protowire.ConsumeVarint(encoded)
		} else {
			last, _ = protowire.ConsumeFixed64(encoded)
		}
	})
	return last, has
}
