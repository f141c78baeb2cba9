package replica

// Clear is DeleteRecords up to the high watermark, whatever the topic's cleanup policy.
// It is for emptying a cluster between tests.
func (p *Partition) Clear() (int64, error) {
	offset, err := p.advanceStartToHighWatermark()
	if err != nil {
		return unknown, p.checkLog(err)
	}
	p.notify()
	return offset, nil
}

func (p *Partition) advanceStartToHighWatermark() (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaitSwitchLocked()
	if err := p.checkLocked(unknown, true); err != nil {
		return 0, err
	}
	highWatermark := p.log().Offsets().HighWatermark
	return highWatermark, p.log().AdvanceStart(highWatermark)
}
