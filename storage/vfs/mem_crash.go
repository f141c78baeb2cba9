package vfs

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
)

// directory holds names as they are now and as they are on disk. Applying
// unsynced to synced, in order, gives entries.
type directory struct {
	entries  map[string]*node
	synced   map[string]*node
	unsynced []*nameChange
}

func newDirectory() *directory {
	return &directory{entries: map[string]*node{}, synced: map[string]*node{}}
}

// slot is a name in a directory, whether or not it is in use.
type slot struct {
	dir  *directory
	name string
}

func (s slot) node() *node { return s.dir.entries[s.name] }

// link points a slot at a node, or clears it.
type link struct {
	slot
	target *node
}

func (l link) applyTo(names map[string]*node) {
	if l.target == nil {
		delete(names, l.name)
	} else {
		names[l.name] = l.target
	}
}

// nameChange reaches the disk whole or not at all. A rename has two links.
type nameChange struct {
	number uint64
	links  []link
}

func (m *Mem) change(links ...link) {
	m.changes++
	change := &nameChange{number: m.changes, links: links}
	for i, l := range links {
		l.applyTo(l.dir.entries)
		if i == 0 || l.dir != links[0].dir {
			l.dir.unsynced = append(l.dir.unsynced, change)
		}
	}
}

// syncThrough makes the changes up to a number durable. A rename between two
// directories takes the other directory's earlier changes with it.
func (d *directory) syncThrough(number uint64) {
	for len(d.unsynced) > 0 && d.unsynced[0].number <= number {
		change := d.unsynced[0]
		d.unsynced[0], d.unsynced = nil, d.unsynced[1:]
		for _, l := range change.links {
			if l.dir == d {
				l.applyTo(d.synced)
			}
		}
		for _, l := range change.links {
			l.dir.syncThrough(change.number)
		}
	}
}

// Kill is the death of the process. The returned file system has everything that
// was written, synced or not, and no locks; m and its files fail from now on.
// What was unsynced is still unsynced, and a later PowerLoss can take it.
func (m *Mem) Kill() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.root == nil {
		panic("vfs: a Mem crashed twice; use the one that the first crash returned")
	}
	next := &Mem{root: m.root, locked: map[*node]bool{}, changes: m.changes}
	m.root = nil
	return next
}

// PowerLoss is Kill, and unsynced state is lost too: all of it if rng is nil.
// Otherwise each file keeps all, none or a torn part of its unsynced bytes, and
// each change of a name may be kept even if an earlier change of another name is
// not. The same history and seed give the same result.
func (m *Mem) PowerLoss(rng *rand.Rand) *Mem {
	next := m.Kill()
	if rng != nil {
		keepSome(unsyncedChanges(next.root), rng)
	}
	next.root.losePower(rng)
	return next
}

// unsyncedChanges lists, oldest first, those of every directory that a crash
// could leave reachable.
func unsyncedChanges(root *node) []*nameChange {
	changes := map[*nameChange]bool{}
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if n == nil || n.dir == nil || seen[n] {
			return
		}
		seen[n] = true
		for _, child := range n.dir.synced {
			visit(child)
		}
		for _, change := range n.dir.unsynced {
			changes[change] = true
			for _, l := range change.links {
				visit(l.target)
			}
		}
	}
	visit(root)
	return slices.SortedFunc(maps.Keys(changes), func(a, b *nameChange) int { return cmp.Compare(a.number, b.number) })
}

// keepSome makes a random choice of the changes durable. Changes of one name stay
// in order: when one is lost, so are the later ones.
func keepSome(changes []*nameChange, rng *rand.Rand) {
	stuck := map[slot]bool{}
	lossRate := rng.Float64()
	for _, change := range changes {
		lost := rng.Float64() < lossRate ||
			slices.ContainsFunc(change.links, func(l link) bool { return stuck[l.slot] })
		for _, l := range change.links {
			if lost {
				stuck[l.slot] = true
			} else {
				l.applyTo(l.dir.synced)
			}
		}
	}
}

func (n *node) losePower(rng *rand.Rand) {
	if n.dir == nil {
		n.content.losePower(rng)
		return
	}
	n.dir.entries, n.dir.unsynced = maps.Clone(n.dir.synced), nil
	for _, name := range slices.Sorted(maps.Keys(n.dir.entries)) {
		n.dir.entries[name].losePower(rng)
	}
}
