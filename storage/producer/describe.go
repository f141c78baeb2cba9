package producer

import "slices"

// Info describes an active producer. Absent values are -1.
type Info struct {
	ProducerID       int64
	Epoch            int16
	LastSequence     int32
	LastTimestamp    int64
	CoordinatorEpoch int32
	// TransactionStart is the first offset of the open transaction.
	TransactionStart int64
}

func (p *entry) info() Info {
	return Info{p.ID, p.Epoch, p.lastBatch().LastSequence, p.LastTimestamp, p.CoordinatorEpoch, p.TransactionStart}
}

// Len counts the active producers.
func (s *State) Len() int { return len(s.byID) }

// Describe lists the active producers, in no order.
func (s *State) Describe() []Info {
	infos := slices.Grow([]Info(nil), len(s.byID))
	for _, p := range s.byID {
		infos = append(infos, p.info())
	}
	return infos
}

// InTransactionAt describes the producer if its open transaction began at or before offset.
func (s *State) InTransactionAt(producerID, offset int64) (Info, bool) {
	p := s.byID[producerID]
	if p == nil || p.TransactionStart == noOffset || p.TransactionStart > offset {
		return Info{}, false
	}
	return p.info(), true
}

// LastRecord is what a replica rebuilds a producer's state from, so compaction keeps it.
type LastRecord struct {
	Epoch int16
	// Offset ends the producer's last batch that no truncation can remove. It is -1 if
	// the epoch has none, and is known only from a marker.
	Offset int64
}

// LastRecords returns one for each active producer, by id.
func (s *State) LastRecords(highWatermark int64) map[int64]LastRecord {
	records := map[int64]LastRecord{}
	for id, p := range s.byID {
		last := LastRecord{p.Epoch, noOffset}
		for _, batch := range p.Window[:p.Batches] {
			if batch.LastOffset < highWatermark {
				last.Offset = batch.LastOffset
			}
		}
		records[id] = last
	}
	return records
}
