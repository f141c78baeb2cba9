package quorum

// Peer is the process at the other end of a link, or this one.
type Peer struct {
	NodeID int32
	// These are its Options. The first release does not say, which leaves them zero.
	Level    int16
	IsBroker bool
}

// Peers returns this process and every one that has a link to it. A node id can
// appear more than once. Changed tells when to ask again.
func (n *Node) Peers() []Peer {
	m := n.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := []Peer{n.self()}
	for _, links := range m.inbound {
		for _, l := range links {
			peers = append(peers, l.process())
		}
	}
	return peers
}

func (n *Node) self() Peer { return Peer{n.options.NodeID, n.options.Level, n.options.IsBroker} }

func (l *link) process() Peer { return Peer{l.nodeID, l.level, l.isBroker} }
