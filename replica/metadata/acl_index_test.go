package metadata

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func imageWithACLs(t *testing.T, image *Image, acls []ACL, remove bool) *Image {
	var records []Record
	for _, acl := range acls {
		records = append(records, &ACLRecord{ACL: acl, Remove: remove})
	}
	next, err := image.Apply(image.Index()+1, records)
	require.NoError(t, err)
	return next
}

func TestFiltersFindWhatAFullScanFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func() string {
		text := make([]byte, 1+random.IntN(4))
		for i := range text {
			text[i] = "ab*"[random.IntN(3)]
		}
		return string(text)
	}
	principal := func() string { return fmt.Sprint("User:", random.IntN(3)) }
	var acls []ACL
	for range 200 {
		acls = append(acls, ACL{
			ResourceType: kmsg.ACLResourceTypeTopic + kmsg.ACLResourceType(random.IntN(2)), ResourceName: name(),
			Pattern: literal + kmsg.ACLResourcePatternType(random.IntN(2)), Principal: principal(), Host: "*",
			Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		})
	}
	full := imageWithACLs(t, Empty(), acls, false)
	image := imageWithACLs(t, full, acls[:50], true)
	require.True(t, full.HasACL(acls[0]), "an image never changes")
	require.False(t, image.HasACL(acls[0]))
	all := slices.Collect(image.ACLs())
	require.Len(t, all, image.ACLCount())
	for range 2000 {
		f := &ACLFilter{
			ResourceType: kmsg.ACLResourceTypeAny + kmsg.ACLResourceType(random.IntN(3)), Operation: kmsg.ACLOperationAny,
			ResourcePatternType: kmsg.ACLResourcePatternTypeAny + kmsg.ACLResourcePatternType(random.IntN(4)),
			PermissionType:      kmsg.ACLPermissionTypeAny,
		}
		if random.IntN(8) > 0 {
			f.ResourceName = new(name())
		}
		if random.IntN(2) > 0 {
			f.Principal = new(principal())
		}
		want := slices.DeleteFunc(slices.Clone(all), func(acl ACL) bool { return !f.Matches(acl) })
		require.ElementsMatch(t, want, slices.Collect(image.ACLsMatching(f)))
	}
}

func TestTenTimesTheACLsOnATopicCostTenTimesTheMemory(t *testing.T) {
	allocated := func(count int) float64 {
		acls := make([]ACL, count)
		for i := range acls {
			acls[i] = ACL{ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "t", Pattern: literal, Principal: fmt.Sprint("User:", i)}
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.Equal(t, count, imageWithACLs(t, Empty(), acls, false).ACLCount())
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	require.Less(t, allocated(20_000), 15*allocated(2_000))
}
