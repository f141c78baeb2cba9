package seed

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestTheSeedRemovesOnlyTheACLsThatItAdded(t *testing.T) {
	const ann, bob = "- {user: 'CN=a \"n\", O=b', allow: read, topic: t*}\n", "- {user: bob, deny: all, group: g}\n"
	const byHand = "- {user: eve, allow: read, topic: t}\n"
	inWorld(t, func(w world) {
		disk := vfs.NewMem()
		aclsOf := func(text string) []metadata.ACL { return mustParse(w, "acls:\n"+text).acls }
		aclsAfter := func(text string, then ...metadata.ACL) []metadata.ACL {
			cluster := w.start(w.options(1, disk, mustParse(w, "acls:\n"+text), "listeners=PLAINTEXT://n1:9092"))
			defer func() { require.NoError(w, cluster.Close()) }()
			n := cluster.Nodes()[0]
			require.NoError(w, n.Admin().CreateACLs(w.Context(), then))
			return slices.Collect(n.Image().ACLs())
		}
		require.ElementsMatch(w, aclsOf(ann+bob+byHand), aclsAfter(ann+bob, aclsOf(byHand)...))
		require.ElementsMatch(w, aclsOf(bob+byHand), aclsAfter(bob+byHand))
		require.ElementsMatch(w, aclsOf(ann+byHand), aclsAfter("", aclsOf(ann)...))
		require.ElementsMatch(w, aclsOf(ann+byHand), aclsAfter(""), "it has forgotten what it removed")
	})
}
