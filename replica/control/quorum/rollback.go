package quorum

import (
	"errors"
	"fmt"

	"go.uber.org/zap"
)

// A voter whose log has gone back has forgotten votes and entries that others count
// on, so it must not take part under its Raft id again. Its Witness notices that at
// the start. If the Witness went back too, with its whole directory, the nodes that
// kept running notice: a voter tells them each mark before it acknowledges anything,
// and they repeat the last one to it first thing on every new link.

// ErrWentBack says that the metadata is older than some that this node has had.
var ErrWentBack = errors.New("the metadata has gone back")

// ErrStartAgain goes with an ErrWentBack that the next start deals with.
var ErrStartAgain = errors.New("start this node again")

// RebuildCommand is the way out when the right log cannot be had.
const RebuildCommand = "klamm log repair --rebuild-metadata"

func wentBackError(own, seen mark) error {
	if own.snapshotIndex == 0 {
		return fmt.Errorf("%w: the log is missing or empty, but had reached entry %d", ErrWentBack, seen.lastIndex)
	}
	return fmt.Errorf("%w: the log is shortened or an older copy; it ends at entry %d, and had reached entry %d",
		ErrWentBack, own.lastIndex, seen.lastIndex)
}

// checkWitness reports whether the loaded log can be used. One that cannot is set
// aside, if there are other voters to fetch a copy from.
func (s *store) checkWitness(o *Options) (isUsable bool, err error) {
	if !o.IsController {
		return true, nil
	}
	own, seen := s.file.reached, o.Witness.newest()
	if !own.isBehind(seen) {
		return true, nil
	}
	cause := wentBackError(own, seen)
	if !o.namesOthers() {
		return false, fmt.Errorf("%w; nothing has been deleted: mount the disk or put the right file back, "+
			"or see what `%s` can save", cause, RebuildCommand)
	}
	if own == (mark{}) || own.snapshotIndex == 0 && own.raftID != seen.raftID {
		return true, nil // there is no file, or it has promised nothing under this id
	}
	s.logger.Warn("setting the metadata log aside, to fetch a copy from the other controllers",
		zap.String("file", s.file.asidePath()), zap.Error(cause))
	return false, s.file.setAside()
}

// noteReached follows each sync of the log.
func (s *store) noteReached() {
	if reached := s.file.reached; s.onReached != nil && reached.snapshotIndex > 0 {
		s.onReached(reached)
	}
}

func (ps *peerSet) announceMark(reached mark) {
	ps.node.options.Witness.note(reached)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.reached = reached
	f := frame{kind: frameMark, payload: encode(reached.fields)}
	for _, l := range ps.linksLocked() {
		l.send(f)
	}
}

// exchangeMarksLocked begins a new link.
func (ps *peerSet) exchangeMarksLocked(l *link) {
	if reached := ps.marks[l.nodeID]; reached.raftID == l.raftID {
		l.send(frame{kind: frameYourMark, payload: encode(reached.fields)})
	}
	if ps.reached.snapshotIndex > 0 {
		l.send(frame{kind: frameMark, payload: encode(ps.reached.fields)})
	}
}

func (ps *peerSet) rememberMark(l *link, payload []byte) {
	reached := decodeMark(payload)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	isKnown := ps.book.roster.lists(l.nodeID)
	if v := ps.voters[l.nodeID]; v != nil {
		isKnown = v.lastSeen.incarnation == l.incarnation
	}
	if !isKnown || reached.raftID != l.raftID {
		return
	}
	if last := ps.marks[l.nodeID]; last.raftID != reached.raftID || last.isBehind(reached) {
		ps.marks[l.nodeID] = reached
	}
}

// checkOwnMark stops the node if a peer remembers more of it than it has. The
// Witness passes that on to the next start, and that the whole directory is in doubt.
func (ps *peerSet) checkOwnMark(l *link, payload []byte) error {
	n, remembered := ps.node, decodeMark(payload)
	ps.mu.Lock()
	own := ps.reached
	ps.mu.Unlock()
	if remembered.raftID != own.raftID || !own.isBehind(remembered) {
		return nil
	}
	n.options.Witness.note(remembered)
	n.options.Witness.markAsOlderCopy()
	err := fmt.Errorf("%w, as node %d remembers; %w", wentBackError(own, remembered), l.nodeID, ErrStartAgain)
	n.stop(err)
	return err
}
