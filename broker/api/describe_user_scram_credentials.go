package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DescribeUserScramCredentials lists users with their mechanisms and iterations (KIP-554). It sees only
// stored users, not those of --user or sasl.jaas.config.
func init() {
	register(describeUserSCRAMCredentials, spec{
		versions:     versions{0, 0},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
	})
}

func describeUserSCRAMCredentials(
	_ context.Context, c *call, request *kmsg.DescribeUserSCRAMCredentialsRequest,
) *kmsg.DescribeUserSCRAMCredentialsResponse {
	denied := c.principal.checkCluster(opDescribe)
	response := &kmsg.DescribeUserSCRAMCredentialsResponse{
		ErrorCode: protocol.Code(denied), ErrorMessage: protocol.Message(denied),
	}
	if denied != nil {
		for range request.Users { // without their names, as in Kafka
			response.Results = append(response.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{
				ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage,
			})
		}
		return response
	}
	var users []string
	mentions := map[string]int{}
	for _, user := range request.Users {
		if mentions[user.Name]++; mentions[user.Name] == 1 {
			users = append(users, user.Name)
		}
	}
	if len(request.Users) == 0 {
		for credential := range c.view.Image.Credentials() {
			if len(users) == 0 || users[len(users)-1] != credential.User {
				users = append(users, credential.User)
			}
		}
	}
	for _, user := range users {
		var err error
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user}
		if mentions[user] > 1 {
			err = protocol.Errorf(kerr.DuplicateResource, "the request names the user more than once")
		} else {
			result.CredentialInfos, err = credentialsOf(c.view.Image, user)
		}
		result.ErrorCode, result.ErrorMessage = protocol.Code(err), protocol.Message(err)
		response.Results = append(response.Results, result)
	}
	return response
}

func credentialsOf(
	image *metadata.Image, user string,
) (infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo, err error) {
	for _, mechanism := range []scram.Mechanism{scram.SHA256, scram.SHA512} {
		if stored := image.Credential(user, int8(mechanism)); stored != nil {
			infos = append(infos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
				Mechanism: stored.Mechanism, Iterations: stored.Iterations,
			})
		}
	}
	if infos == nil {
		err = protocol.Errorf(kerr.ResourceNotFound, "the user has no stored credential")
	}
	return infos, err
}
