package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

// alterCredentials takes one change for each user, and answers once for each.
func (d *decision) alterCredentials(
	req *kmsg.AlterUserSCRAMCredentialsRequest,
) *kmsg.AlterUserSCRAMCredentialsResponse {
	var changes []*metadata.CredentialRecord
	for _, deletion := range req.Deletions {
		changes = append(changes, &metadata.CredentialRecord{
			Credential: metadata.Credential{User: deletion.Name, Mechanism: deletion.Mechanism}, Remove: true,
		})
	}
	for _, u := range req.Upsertions {
		keys := scram.Mechanism(u.Mechanism).KeysOfSalted(u.SaltedPassword, u.Salt, int(u.Iterations))
		changes = append(changes, &metadata.CredentialRecord{Credential: metadata.Credential{
			User: u.Name, Mechanism: u.Mechanism, Iterations: u.Iterations,
			Salt: string(keys.Salt), StoredKey: string(keys.Stored), ServerKey: string(keys.Server),
		}})
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	mentions := occurrences(changes, func(r *metadata.CredentialRecord) string { return r.Credential.User })
	for _, change := range changes {
		user := change.Credential.User
		count, unanswered := mentions[user]
		if delete(mentions, user); !unanswered {
			continue
		}
		err := d.checkCredentialChange(change)
		if err == nil && count > 1 {
			err = protocol.Errorf(kerr.DuplicateResource, "the request changes the user more than once")
		}
		if err == nil {
			d.apply(change)
		}
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: user, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	return resp
}

func (d *decision) checkCredentialChange(change *metadata.CredentialRecord) error {
	c := change.Credential
	exists := d.image.Credential(c.User, c.Mechanism) != nil
	switch {
	case c.User == "":
		return protocol.Errorf(kerr.UnacceptableCredential, "a user needs a name")
	case !scram.Mechanism(c.Mechanism).IsKnown():
		return protocol.Errorf(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", c.Mechanism)
	case change.Remove && !exists:
		return protocol.Errorf(kerr.ResourceNotFound, "the user has no such credential")
	case change.Remove:
		return nil
	case c.Iterations < scram.MinIterations || c.Iterations > scram.MaxIterations:
		return protocol.Errorf(kerr.UnacceptableCredential,
			"iterations must be from %d to %d", scram.MinIterations, scram.MaxIterations)
	case !exists && d.image.CredentialCount() >= maxAccessEntries:
		return tooMany("credentials")
	}
	return nil
}
