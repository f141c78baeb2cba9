package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// MatchSeedACLs adds the declared ACLs that are missing, as the seed's, and removes those of the
// seed's that are no longer declared. One that somebody made by hand never becomes the seed's.
func (c *Controller) MatchSeedACLs(
	image *metadata.Image, now time.Time, declared []metadata.ACL,
) ([]metadata.Record, error) {
	request := kmsg.NewPtrCreateACLsRequest()
	isDeclared := make(map[metadata.ACL]bool, len(declared))
	for _, acl := range declared {
		isDeclared[acl] = true
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	d := c.begin(image, now)
	var dropped []metadata.Record
	for _, acl := range image.Seed().ACLs() {
		if !isDeclared[acl] {
			dropped = append(dropped, &metadata.ACLRecord{ACL: acl, Remove: true})
		}
	}
	d.apply(dropped...) // first, as they make room for the new ones
	for _, result := range d.createACLs(request).Results {
		if err := protocol.ErrorOf(result.ErrorCode, result.ErrorMessage); err != nil {
			return nil, err
		}
	}
	added := &metadata.SeedRecord{}
	for _, record := range d.records[len(dropped):] {
		added.ACLs = append(added.ACLs, record.(*metadata.ACLRecord).ACL)
	}
	if len(added.ACLs) > 0 {
		d.emit(added)
	}
	return d.finish(), nil
}
