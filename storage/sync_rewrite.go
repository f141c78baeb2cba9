package storage

// When an fsync fails, Linux marks the pages that it could not write as clean. They still read
// back, and the next fsync succeeds, but the disk never gets them. So a second fsync proves
// nothing by itself. A log in that state is suspect, and its next sync first writes every batch
// above the recovery point again. It checks each as it goes, since a clean page can be evicted
// and then reads as whatever the disk has.
//
// A log becomes suspect when an fsync runs out of space, as it can on network, thin and
// copy-on-write storage. One that recovery finds with such batches is suspect too: the page cache
// outlives a process, and nothing tells whether that one ended over a failed fsync.

// suspectViewsLocked returns views of the segments to write again, if there are any.
func (y *syncer) suspectViewsLocked() (views []segment) {
	if y.isSuspect.Load() {
		for _, s := range y.log.mu.segments.from(y.recoveryPoint.Load()) {
			views = append(views, *s)
		}
	}
	return views
}

// rewrite writes the batches from an offset on back to where they are.
func (s *segment) rewrite(offset int64) error {
	var position int64
	if first, err := s.find(offset, s.Size); err == nil { // otherwise all are written
		position = first.start()
	}
	scan := s.scan(position, true)
	defer scan.close()
	scan.gaps = nil // a bad index is no reason to give up
	var pending []byte
	for scan.next() {
		b, err := scan.batch()
		if err != nil {
			return err
		}
		pending = append(pending, b...)
		if end := position + int64(len(pending)); len(pending) >= scanChunkBytes || end == s.Size {
			if err := s.log.writeAt(pending, position); err != nil {
				return err
			}
			position, pending = end, pending[:0]
		}
	}
	return scan.err
}
