package registry

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/broker/registry/schema"
	"github.com/klamm-io/klamm/broker/registry/store"
	"github.com/klamm-io/klamm/broker/seed"
)

// ApplySeed applies a whole seed file: first its schemas, and then the rest, which may need them.
func ApplySeed(ctx context.Context, cluster *launch.Cluster, file *seed.File) error {
	n, err := cluster.Broker()
	if err != nil {
		return err
	}
	schemas, isRestart := store.New(cluster), n.Image().Topic(internaltopics.SchemasTopic) != nil
	defer schemas.Close()
	file, err = file.WithSchemas(ctx, func(ctx context.Context, s seed.Schema) (seed.Registered, error) {
		ctx, cancel := context.WithTimeout(ctx, config.InitialRegistrationTimeout.Get(n.Settings))
		defer cancel()
		registered, err := declare(ctx, schemas, s)
		// The topic may be waiting for other nodes, which is no reason for this one to stay down.
		if refusal, ok := errors.AsType[*catalog.Error](err); ok && refusal.Code == catalog.TimedOut && isRestart {
			n.Logger.Warn("starting without checking the seed file's schemas", zap.Error(err))
			return registered, seed.ErrRegistryAway
		}
		return registered, err
	})
	if err != nil {
		return err
	}
	return file.Apply(ctx, cluster.Nodes())
}

func declare(ctx context.Context, schemas *store.Store, s seed.Schema) (registered seed.Registered, err error) {
	subject := catalog.ParseSubject(s.Subject, catalog.DefaultContext)
	if s.Compatibility != "" {
		err := schemas.Write(ctx, func(state *catalog.Catalog) ([]catalog.Record, error) {
			return state.SetConfig(subject, catalog.Config{Level: catalog.Level(s.Compatibility)})
		})
		if err != nil {
			return registered, err
		}
	}
	proposal := catalog.Proposal{Content: catalog.Content{Format: schema.Format(s.Format), Text: s.Text}}
	for _, r := range s.References {
		proposal.References = append(proposal.References,
			catalog.Reference{Name: r.Name, Subject: r.Subject, Version: cmp.Or(r.Version, catalog.Latest)})
	}
	err = schemas.Write(ctx, func(state *catalog.Catalog) ([]catalog.Record, error) {
		v, records, err := state.Register(subject, proposal)
		if err != nil {
			return nil, err
		}
		parsed, err := state.Parse(v)
		registered = seed.Registered{Version: v.Number, Encode: func(json []byte, message string) ([]byte, error) {
			payload, err := parsed.Encode(json, message)
			return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(v.ID)), payload...), err
		}}
		return records, err
	})
	return registered, err
}
