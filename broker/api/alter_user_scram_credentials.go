package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// AlterUserScramCredentials has the controller store or remove salted passwords (KIP-554). It does not touch
// the users of --user or sasl.jaas.config.
func init() {
	register(alterUserSCRAMCredentials, spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}

func alterUserSCRAMCredentials(
	ctx context.Context, c *call, request *kmsg.AlterUserSCRAMCredentialsRequest,
) *kmsg.AlterUserSCRAMCredentialsResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.AlterUserSCRAMCredentialsResponse](ctx, c, request, denied)
	if err == nil {
		return response
	}
	response = kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	refused := map[string]bool{}
	refuse := func(user string) {
		if !refused[user] {
			refused[user] = true
			response.Results = append(response.Results,
				kmsg.AlterUserSCRAMCredentialsResponseResult{
					User: user, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
				})
		}
	}
	for _, deletion := range request.Deletions {
		refuse(deletion.Name)
	}
	for _, upsertion := range request.Upsertions {
		refuse(upsertion.Name)
	}
	return response
}
