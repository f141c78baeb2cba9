package storage

import "errors"

// makeWay serves needsEmptying. A void entry that could not be written needs both files emptied.
func (j *journal) makeWay() {
	if j.isStuck.Swap(false) {
		_ = j.empty()
		return
	}
	j.emptying.Take()
	defer j.emptying.Give()
	_ = j.emptySpare()
}

// empty does away with every entry that was there before the call.
func (j *journal) empty() error {
	j.emptying.Take()
	defer j.emptying.Give()
	return inOrder(j.emptySpare, j.retireActive, j.emptySpare)
}

func (j *journal) retireActive() error {
	j.copies.turn.Take()
	defer j.copies.turn.Give()
	j.frame, j.copied = nil, nil // an idle journal holds no memory
	if j.active == nil || !j.active.isUsed() || j.spare.isUsed() {
		return nil
	}
	j.active, j.spare = j.spare, j.active
	return nil
}

// emptySpare needs emptying. While the spare file is used, nothing else changes it.
func (j *journal) emptySpare() error {
	j.copies.turn.Take()
	spare := j.spare
	isUsed := spare != nil && spare.isUsed()
	j.copies.turn.Give()
	if !isUsed {
		return nil
	}
	if err := inParallel(spare.logs, syncJournaled); err != nil {
		return err
	}
	j.dir.turn.Take()
	_ = j.dir.writeRecoveryPoints() // on a full disk they stay lower, which only proves less
	j.dir.turn.Give()
	if err := j.dir.err(); err != nil {
		return err
	}

	next := journalFile{file: spare.file, generation: spare.generation + 2, size: spare.size}
	if j.writeHeader(&next) != nil {
		if err := j.dir.err(); err != nil {
			return err
		}
		if err := next.cut(0); err != nil {
			return j.dir.writeFailed(err)
		}
		next.size = 0
	}
	j.copies.turn.Take()
	defer j.copies.turn.Give()
	j.emptied.Store(spare.generation)
	*spare = next
	return nil
}

// close follows the closing of the logs. It leaves the segments complete, and no journal.
func (j *journal) close() error {
	j.copies.turn.Take()
	j.isClosed = true
	exists := j.active != nil
	var logs []*Log
	if exists {
		logs = append(append(logs, j.spare.logs...), j.active.logs...)
	}
	j.copies.turn.Give()
	if !exists {
		return nil
	}
	if err := errors.Join(inParallel(logs, syncJournaled), j.dir.err()); err != nil {
		return err
	}
	names := [2]string{j.spare.name, j.active.name}
	j.spare.invalidate()
	j.active.invalidate()
	return j.remove(names)
}

// remove does away with files whose entries are all synced in place. The older comes first.
func (j *journal) remove(names [2]string) error {
	err := j.dir.setHasJournal(false)
	if err == nil {
		return j.folder.remove(names[:]...)
	}
	if !isTransient(err) {
		return err
	}
	// There is no room for a new meta.properties, and files of no length are an empty journal.
	for _, name := range names {
		f := j.folder.file(name)
		err = f.cut(0)
		f.invalidate()
		if err != nil {
			return err
		}
	}
	return nil
}
