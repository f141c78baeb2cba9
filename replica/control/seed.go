package control

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/replica/metadata"
)

// RecordFirstRecords has the cluster remember that a topic has its first records
// from the seed file; see metadata.Seed. It retries and returns as Call does.
func (p *Plane) RecordFirstRecords(ctx context.Context, topic *metadata.Topic) error {
	if p.machine.state.get().image.Level() < metadata.Level2 {
		return p.recordSeedAtLevel1(ctx, metadata.Level1SeedRecord(topic))
	}
	a, err := p.ask(ctx, askSeed, encode(metadata.SeedRecord{Topics: []protocol.UUID{topic.ID}}, seedFields))
	if err != nil {
		return err
	}
	return p.awaitPublished(ctx, a.index)
}

// recordSeedAtLevel1 asks as the first release does, since the controller may be of that release.
func (p *Plane) recordSeedAtLevel1(ctx context.Context, r *metadata.ConfigRecord) error {
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: r.Resource.Type, ResourceName: r.Resource.Name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: r.Name, Value: r.Value}},
	}}
	resp, err := p.Call(ctx, req)
	if err != nil {
		return err
	}
	for _, result := range resp.(*kmsg.IncrementalAlterConfigsResponse).Resources {
		err = errors.Join(err, kerr.ErrorForCode(result.ErrorCode))
	}
	return err
}

func seedFields(c *codec.Codec, r *metadata.SeedRecord) { codec.List(c, &r.Topics, codec.UUID) }

func (ac *activeController) recordSeed(ctx context.Context, q request) (answer, bool, error) {
	done, err := decode(q.body, seedFields)
	if err != nil {
		return answer{}, false, err
	}
	return ac.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		return ac.controller.RecordSeed(image, now, done), nil, nil
	})
}

// MatchSeedACLs adds the ACLs that a seed file declares, and removes those that one added before and
// this one lacks, in one step. It needs Level2, and retries and returns as Call does.
func (p *Plane) MatchSeedACLs(ctx context.Context, declared []metadata.ACL) error {
	a, err := p.ask(ctx, askSeedACLs, encode(declared, seedACLsFields))
	if err != nil {
		return err
	}
	return p.awaitPublished(ctx, a.index)
}

func seedACLsFields(c *codec.Codec, acls *[]metadata.ACL) { codec.List(c, acls, metadata.ACLFields) }

func (ac *activeController) matchSeedACLs(ctx context.Context, q request) (answer, bool, error) {
	declared, err := decode(q.body, seedACLsFields)
	if err != nil {
		return answer{}, false, err
	}
	return ac.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, err := ac.controller.MatchSeedACLs(image, now, declared)
		return records, nil, err
	})
}
