package metadata

import (
	"iter"

	"github.com/tidwall/btree"
)

// table is an ordered map whose forks share structure. The zero value is empty.
// Only a table fresh from fork may be written to.
type table[V any] struct {
	tree btree.Map[string, V]
}

// fork returns a copy in constant time. The receiver is a value because Copy
// writes to the tree's header, which readers of the original may be using.
func (t table[V]) fork() table[V] { return table[V]{tree: *t.tree.Copy()} }

// get returns the zero value for a missing key.
func (t *table[V]) get(key string) V {
	value, _ := t.tree.Get(key)
	return value
}

func (t *table[V]) set(key string, value V) { t.tree.Set(key, value) }

func (t *table[V]) remove(key string) { t.tree.Delete(key) }

// put sets a key if present is true, and otherwise removes it.
func (t *table[V]) put(key string, value V, present bool) {
	if present {
		t.set(key, value)
	} else {
		t.remove(key)
	}
}

// values yields every value, in key order.
func (t *table[V]) values() iter.Seq[V] {
	return func(yield func(V) bool) { t.tree.Scan(func(_ string, value V) bool { return yield(value) }) }
}

func (t *table[V]) size() int { return t.tree.Len() }

// from yields the entries whose keys are not below first, in key order.
func (t *table[V]) from(first string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.tree.Ascend(first, yield) }
}
