package brokertest

import (
	"context"
	"testing"
)

// Clear is a Reset that open clients survive. It ends every fault as Reset does, and deletes
// all records, all committed offsets and the groups without members. Topics, schemas,
// producers and members stay. Offsets go on from where they were, and not from zero.
//
// A transaction that is still open a second later is aborted.
func (c *Cluster) Clear(t testing.TB) {
	t.Helper()
	must(t, "clear", c.cluster.Clear(context.Background()))
}
