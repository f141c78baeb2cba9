package record

import (
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Rules are what a topic asks of the batches that clients send to it. For
// timestamps without a limit, pass math.MaxInt64.
type Rules struct {
	Compacted     bool // records need keys
	LogAppendTime bool // batches get NowMs as their time
	// How far a record's timestamp may lie before and after NowMs.
	TimestampBeforeMaxMs, TimestampAfterMaxMs int64
	// MaxBytes bounds the batch both as sent and as stored.
	MaxBytes int
	// MaxRecordBytes, unless 0, bounds each record of a compressed batch.
	MaxRecordBytes int
	// Codec is what to store, or KeepCodec.
	Codec  Codec
	Levels Levels
	NowMs  int64
	// AllowZstd is false for requests too old to know of zstd (KIP-110).
	AllowZstd bool
}

// RecordError says why one record was refused (KIP-467).
type RecordError struct {
	Index   int32
	Message string
}

// RecordErrors, as a pointer, is the error for a well-formed batch in which some
// records break the rules. It wraps INVALID_TIMESTAMP or INVALID_RECORD.
type RecordErrors struct {
	// Records lists the first maxRecordErrors of them.
	Records []RecordError
	cause   error
}

const maxRecordErrors = 10_000

func (e *RecordErrors) Error() string { return e.cause.Error() }
func (e *RecordErrors) Unwrap() error { return e.cause }

// Validate checks the records that a client sent for one partition, in Kafka's
// order and with its error codes, and returns the batch to append. That is data
// itself, with the maximum timestamp and CRC put right, unless it has to be
// recompressed or its records renumbered.
func Validate(data []byte, rules Rules) (Batch, error) {
	b, err := Sole(data, rules.AllowZstd)
	if err != nil {
		return nil, err
	}
	if err := checkHeader(b, rules.MaxBytes); err != nil {
		return nil, err
	}
	maxTimestamp, consecutive, err := checkRecords(b, &rules)
	if err != nil {
		return nil, err
	}
	codec := rules.Codec
	if codec == KeepCodec {
		codec = b.Codec()
	}
	rewritten := codec != b.Codec() || !consecutive
	if rewritten {
		if b, err = renumber(b, codec, &rules); err != nil {
			return nil, err
		}
	}
	var timeBit int16
	if rules.LogAppendTime {
		timeBit, maxTimestamp = logAppendTimeBit, rules.NowMs
	}
	if rewritten || b.MaxTimestamp() != maxTimestamp || b.IsLogAppendTime() != rules.LogAppendTime {
		b.setAttributes(logAppendTimeBit, timeBit)
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.seal()
	}
	return b, nil
}

// Sole returns the one batch that a partition's data must consist of. It is the
// first step of Validate, and the only one that Kafka takes before it looks for
// the partition's leader. The batch may be shorter than HeaderSize.
func Sole(data []byte, allowZstd bool) (Batch, error) {
	b, err := firstOfAnyMagic(data)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, invalid("the partition's data holds no whole record batch")
	case b.Magic() != magic:
		return nil, invalid(
			"the batch has magic %d; only %d is supported, which needs a client for Kafka 0.11 or later",
			b.Magic(), magic)
	case b.Codec() == Zstd && !allowZstd:
		return nil, protocol.Errorf(kerr.UnsupportedCompressionType, "zstd needs version 7 or later of Produce")
	}
	second, err := firstOfAnyMagic(data[len(b):])
	if err != nil {
		return nil, err
	}
	if second != nil {
		return nil, invalid("the partition's data holds more than one record batch")
	}
	return b, nil
}

// firstOfAnyMagic frames the older formats too, so that they are refused as old
// and not as corrupt. It returns nil for an incomplete batch, which Kafka ignores.
func firstOfAnyMagic(data []byte) (Batch, error) {
	const minMagic0Length = 14
	if len(data) < lengthEnd {
		return nil, nil
	}
	b := Batch(data)
	length := int(b.int32At(lengthAt))
	switch {
	case length < minMagic0Length:
		return nil, corrupt("the batch's length field is %d, less than any format needs", length)
	case len(b) > magicAt && b[magicAt] > magic:
		return nil, corrupt("the batch has the unknown magic %d", b.Magic())
	case length > len(b)-lengthEnd:
		return nil, nil
	}
	return b[:b.Size():b.Size()], nil
}

func checkHeader(b Batch, maxBytes int) error {
	if b.BaseOffset() != 0 {
		return invalid("the batch's base offset is %d; a producer must send 0", b.BaseOffset())
	}
	if len(b) > maxBytes {
		return protocol.Errorf(kerr.MessageTooLarge,
			"the batch has %d bytes; the topic's max.message.bytes is %d", len(b), maxBytes)
	}
	if err := b.CheckCRC(); err != nil {
		return err
	}
	switch {
	case !b.Codec().known():
		return protocol.Errorf(kerr.UnknownServerError, "the batch names the unknown compression %v", b.Codec())
	case b.Count() <= 0 || int64(b.Count()) != b.LastOffset()+1:
		return invalid("the batch has %d records and a last offset delta of %d", b.Count(), b.LastOffset())
	case b.IsControl():
		return invalid("only brokers may write control batches")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return invalid("the batch of producer %d has the negative sequence number %d",
			b.ProducerID(), b.BaseSequence())
	}
	return nil
}

// checkRecords walks the records without holding any of them in memory.
func checkRecords(b Batch, rules *Rules) (maxTimestamp int64, consecutive bool, err error) {
	var c cursor
	c.open(b, fromClient)
	defer c.close()
	maxTimestamp, consecutive = NoTimestamp, true
	claimsLogAppendTime := b.IsLogAppendTime()
	var refused refusals
	var unused Record
	for index := range b.Count() {
		p, hasKey, isSkimmed := c.skim()
		if !isSkimmed {
			p = c.prefix()
		}
		if rules.MaxRecordBytes > 0 && p.length > rules.MaxRecordBytes && c.codec != None {
			return 0, false, invalid("record %d inflates to %d bytes; the topic's max.decompressed.message.bytes is %d",
				index, p.length, rules.MaxRecordBytes)
		}
		if !isSkimmed {
			hasKey = c.body(p, &unused)
		}
		if c.err != nil {
			return 0, false, c.err
		}
		timestamp := b.timestampOf(p)
		maxTimestamp = max(maxTimestamp, timestamp)
		consecutive = consecutive && p.offsetDelta == index
		switch {
		case rules.Compacted && !hasKey:
			refused.add(index, false, func() string { return "a compacted topic needs a key in every record" })
		case !rules.LogAppendTime && timestamp != NoTimestamp:
			if !rules.allowsTimestamp(timestamp) {
				refused.add(index, true, func() string { return rules.describeTimestamp(timestamp) })
			}
		case claimsLogAppendTime:
			refused.add(index, true, func() string { return "only brokers may mark a batch as LogAppendTime" })
		}
	}
	if err := c.finish(); err != nil {
		return 0, false, err
	}
	return maxTimestamp, consecutive, refused.err()
}

func (r *Rules) allowsTimestamp(timestamp int64) bool {
	age := r.NowMs - timestamp
	return age <= r.TimestampBeforeMaxMs && -age <= r.TimestampAfterMaxMs
}

func (r *Rules) describeTimestamp(timestamp int64) string {
	if age := r.NowMs - timestamp; age > r.TimestampBeforeMaxMs {
		return fmt.Sprintf("timestamp %d is %d ms behind the broker's clock; message.timestamp.before.max.ms is %d",
			timestamp, age, r.TimestampBeforeMaxMs)
	}
	return fmt.Sprintf("timestamp %d is %d ms ahead of the broker's clock; message.timestamp.after.max.ms is %d",
		timestamp, timestamp-r.NowMs, r.TimestampAfterMaxMs)
}

type refusals struct {
	listed       []RecordError
	count        int
	anyTimestamp bool
}

func (r *refusals) add(index int32, forTimestamp bool, message func() string) {
	r.count++
	r.anyTimestamp = r.anyTimestamp || forTimestamp
	if len(r.listed) < maxRecordErrors {
		r.listed = append(r.listed, RecordError{Index: index, Message: message()})
	}
}

func (r *refusals) err() error {
	if r.count == 0 {
		return nil
	}
	kind := kerr.InvalidRecord
	if r.anyTimestamp {
		kind = kerr.InvalidTimestamp
	}
	first := r.listed[0]
	return &RecordErrors{
		Records: r.listed,
		cause: protocol.Errorf(kind, "refused %d of the batch's records, first record %d: %s",
			r.count, first.Index, first.Message),
	}
}

// renumber rewrites b in a codec, with offset deltas that count up from 0.
func renumber(b Batch, codec Codec, rules *Rules) (Batch, error) {
	return encode(b, codec, rules.Levels, rules.MaxBytes, func(w io.Writer) error {
		return copyRecords(w, b, func(index int32, p *prefix) bool {
			p.offsetDelta = index
			return true
		})
	})
}
