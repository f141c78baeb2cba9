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

func (t *table[V]) size() int { return t.tree.Len() }

// from yields the entries whose keys are not below first, in key order.
func (t *table[V]) from(first string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.tree.Ascend(first, yield) }
}
