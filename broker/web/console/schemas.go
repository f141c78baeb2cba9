package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/serde"
)

var errNoRegistry = badRequest{errors.New("this console has no schema registry; see --registry")}

// RegistryClient returns Options.Schemas for a registry in this process.
func RegistryClient(inside http.RoundTripper) *sr.Client {
	client, _ := sr.NewClient(sr.URLs("http://registry.invalid"), sr.HTTPClient(&http.Client{Transport: inside})) // fails only without a URL
	return client
}

type missingSchema struct{ error }

func (missingSchema) Is(target error) bool { return target == tools.ErrNotFound }

// registryError drops the cause, or a registry's silence would be taken for a broker's.
func registryError(err error) error {
	refusal, isRefused := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil:
		return nil
	case serde.IsNotFound(err):
		return missingSchema{errors.New(refusal.Message)}
	case isRefused:
		return fmt.Errorf("the schema registry answered %d: %.300s", refusal.StatusCode, refusal.Error())
	}
	return errors.New("the schema registry failed: " + err.Error())
}

// withRegistry makes a route of a question to the registry.
func (c *console) withRegistry(answer func(context.Context, *sr.Client, *http.Request) (any, error)) route {
	return func(ctx context.Context, _ *kgo.Client, r *http.Request) (any, error) {
		if c.Schemas == nil {
			return nil, errNoRegistry
		}
		value, err := answer(ctx, c.Schemas, r)
		return value, registryError(err)
	}
}

func listSubjects(ctx context.Context, registry *sr.Client, _ *http.Request) (any, error) {
	subjects, err := registry.Subjects(ctx)
	slices.Sort(subjects)
	return append([]string{}, subjects...), err
}

type subjectView struct {
	Versions []int `json:"versions"`
	// Compatibility is empty if the registry does not tell it.
	Compatibility string `json:"compatibility"`
}

func describeSubject(ctx context.Context, registry *sr.Client, r *http.Request) (any, error) {
	name := r.FormValue("name")
	versions, err := registry.SubjectVersions(ctx, name)
	if err != nil {
		return nil, err
	}
	view := subjectView{Versions: versions}
	if level := registry.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), name)[0]; level.Err == nil {
		view.Compatibility = level.Level.String()
	}
	return view, nil
}

type versionView struct {
	Subject    string               `json:"subject"`
	Version    int                  `json:"version"`
	ID         int                  `json:"id"`
	Format     string               `json:"format"`
	Text       string               `json:"text"`
	References []sr.SchemaReference `json:"references"`
}

// describeVersion takes a subject's name and version, or else a schema's id.
func describeVersion(ctx context.Context, registry *sr.Client, r *http.Request) (_ any, err error) {
	var s sr.SubjectSchema
	if s.ID, _ = strconv.Atoi(r.FormValue("id")); s.ID == 0 { // The registry refuses a 0 from bad text.
		version, _ := strconv.Atoi(r.FormValue("version"))
		s, err = registry.SchemaByVersion(ctx, r.FormValue("name"), version)
	} else if s.Schema, err = registry.SchemaByID(ctx, s.ID); err == nil {
		if uses, _ := registry.SchemaVersionsByID(ctx, s.ID); len(uses) > 0 { // It outlives its subjects.
			s.Subject, s.Version = uses[0].Subject, uses[0].Version
		}
	}
	return versionView{s.Subject, s.Version, s.ID, s.Type.String(), s.Schema.Schema, s.References}, err
}

// schemaChoice says by which schema to encode a key or value. Version 0 is the latest.
type schemaChoice struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	Message string `json:"message"`
}

func (c *console) encode(ctx context.Context, record *kgo.Record, part serde.Part, choice schemaChoice) error {
	if c.Schemas == nil {
		return errNoRegistry
	}
	encoder, err := serde.New(c.Schemas).Encoder(ctx, serde.Choice{Subject: choice.Subject, Version: choice.Version, Message: choice.Message})
	if err != nil {
		return registryError(err)
	}
	if err := encoder.EncodeRecord(record, part); err != nil {
		return badRequestf("the %s does not fit the schema of %s: %w", part, choice.Subject, err)
	}
	return nil
}
