package schemas

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// franz uses sr for the registry and the header. It has no codecs, so the payloads are Klamm's.
func franz(url string) driver {
	return func(t *testing.T, requests []request) (answers []answer) {
		client, err := sr.NewClient(sr.URLs(url), sr.BasicAuth(user, password))
		require.NoError(t, err)
		for _, r := range requests {
			if r.Record == nil {
				answers = append(answers, franzWrite(t, client, r))
				continue
			}
			id, payload, err := new(sr.ConfluentHeader).DecodeID(r.Record)
			require.NoError(t, err)
			value, err := fetch(t, client, id).Decode(payload)
			require.NoError(t, err)
			answers = append(answers, answer{Value: value})
		}
		return answers
	}
}

func franzWrite(t *testing.T, client *sr.Client, r request) answer {
	var kind sr.SchemaType
	require.NoError(t, kind.UnmarshalText([]byte(r.Format)))
	item, err := client.CreateSchema(t.Context(), r.ItemSubject, sr.Schema{Type: kind, Schema: r.Item})
	require.NoError(t, err)
	order, err := client.CreateSchema(t.Context(), r.Topic+"-value", sr.Schema{
		Type: kind, Schema: r.Order,
		References: []sr.SchemaReference{{Name: r.ItemName, Subject: item.Subject, Version: item.Version}},
	})
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return answer{Status: refusal.StatusCode, Message: refusal.Message}
	}
	require.NoError(t, err)
	header, err := new(sr.ConfluentHeader).AppendEncode(nil, order.ID, nil)
	require.NoError(t, err)
	payload, err := fetch(t, client, order.ID).Encode(r.Value, "")
	require.NoError(t, err)
	return answer{Record: append(header, payload...)}
}

func fetch(t *testing.T, client *sr.Client, id int) schema.Schema {
	stored, err := client.SchemaByID(t.Context(), id)
	require.NoError(t, err)
	source := schema.Source{Format: schema.Format(stored.Type.String()), Text: stored.Schema}
	for _, r := range stored.References {
		target, err := client.SchemaByVersion(t.Context(), r.Subject, r.Version)
		require.NoError(t, err)
		source.References = append(source.References,
			schema.Reference{Name: r.Name, Source: &schema.Source{Format: source.Format, Text: target.Schema.Schema}})
	}
	parsed, err := schema.Parse(source)
	require.NoError(t, err)
	return parsed
}
