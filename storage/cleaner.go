package storage

// CleanedOffset returns the offset below which compaction has removed every
// superseded and aborted record.
func (l *Log) CleanedOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cleaning.CleanedOffset
}

// SetRemovalLimit makes compaction keep the tombstones and markers from offset
// on, however old. The default is no limit.
func (l *Log) SetRemovalLimit(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removalLimit = offset
}
