package record

// ImportedProducerBit is set in the producer id of every batch that came from another cluster.
// A cluster counts its own ids up from zero and never gets that far, so no producer of
// its own, present or future, is taken for one whose sequences or epochs came with an import.
const ImportedProducerBit = 1 << 62

// Adopt checks a batch from another cluster, and moves its producer id out of the way of this one's.
// The records are not opened: the broker that first stored them has validated them.
func (b Batch) Adopt() error {
	if err := b.CheckCRC(); err != nil {
		return err
	}
	if span := int64(b.int32At(lastOffsetDeltaAt)) + 1; !b.Codec().known() || b.Count() < 0 || int64(b.Count()) > span {
		return invalid("the batch at offset %d has %d records in %d offsets, with compression %v",
			b.BaseOffset(), b.Count(), span, b.Codec())
	}
	if id := b.ProducerID(); id >= 0 && id&ImportedProducerBit == 0 {
		b.putInt64(producerIDAt, id|ImportedProducerBit)
		b.seal()
	}
	return nil
}

// NewEmptyBatch returns a batch that takes one offset and holds no record, like those that compaction leaves.
func NewEmptyBatch() Batch { return NewBuilder(NoProducer).Finish() }
