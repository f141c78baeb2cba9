package record

import (
	"io"
	"math"
)

// FilterOptions adjusts Filter.
type FilterOptions struct {
	// DeleteHorizonMs, if positive, becomes the delete horizon of a batch that
	// has none and keeps a tombstone or a marker.
	DeleteHorizonMs int64
	// KeepEmpty keeps the header of a batch that loses all its records.
	KeepEmpty bool
	// Levels applies to a batch that is compressed anew.
	Levels Levels
}

// Filter returns b with only the records that keep approves, asking once for
// each, in order. Offsets, timestamps, the codec and the producer's fields stay
// as they were. The result is b itself if nothing changes, and nil if nothing is
// left; b is never modified.
func Filter(b Batch, keep func(*Record) bool, options FilterOptions) (Batch, error) {
	var kept []bool
	var count int32
	maxTimestamp := int64(NoTimestamp)
	expires := false
	err := b.Each(func(r *Record) error {
		keeps := keep(r)
		kept = append(kept, keeps)
		if keeps {
			count++
			maxTimestamp = max(maxTimestamp, r.Timestamp)
			expires = expires || r.Value == nil || b.IsControl()
		}
		return nil
	})
	setsHorizon := expires && options.DeleteHorizonMs > 0 && !b.has(deleteHorizonBit)
	switch {
	case err != nil || count == 0 && !options.KeepEmpty:
		return nil, err
	case count == b.Count() && !setsHorizon:
		return b, nil
	case count == 0:
		return emptied(b), nil
	}

	// The horizon takes the place of the base timestamp, so the deltas shift.
	base := b.BaseTimestamp()
	if setsHorizon {
		base = options.DeleteHorizonMs
	}
	filtered, err := encode(b, b.Codec(), options.Levels, math.MaxInt32, func(w io.Writer) error {
		return copyRecords(w, b, func(index int32, p *prefix) bool {
			p.timestampDelta += b.BaseTimestamp() - base
			return kept[index]
		})
	})
	if err != nil {
		return nil, err
	}
	if setsHorizon {
		filtered.setAttributes(deleteHorizonBit, deleteHorizonBit)
	}
	filtered.putInt64(baseTimestampAt, base)
	filtered.putInt64(maxTimestampAt, maxTimestamp)
	filtered.putInt32(countAt, count)
	return filtered.seal(), nil
}

// emptied keeps the maximum timestamp, by which producer state expires.
func emptied(b Batch) Batch {
	header := append(Batch(nil), b[:HeaderSize]...)
	header.setAttributes(codecBits|deleteHorizonBit, 0)
	header.putInt64(baseTimestampAt, NoTimestamp)
	header.putInt32(countAt, 0)
	return header.seal()
}
