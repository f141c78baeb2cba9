package record

import "fmt"

// VisitBatches checks the CRC of each batch that was read from a log, and visits it. It
// returns the offset that follows the last one.
func VisitBatches(data []byte, visit func(Batch) error) (next int64, err error) {
	for len(data) > 0 {
		var batch Batch
		if batch, data, err = Next(data); err != nil {
			return 0, err
		}
		if err := batch.CheckCRC(); err != nil {
			return 0, fmt.Errorf("the batch at offset %d: %w", batch.BaseOffset(), err)
		}
		if err := visit(batch); err != nil {
			return 0, err
		}
		next = batch.LastOffset() + 1
	}
	return next, nil
}
