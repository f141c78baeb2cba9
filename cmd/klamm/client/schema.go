package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/tools/serde"
)

func schemaFamily() *cobra.Command {
	return family("schema", "List, get, add, check and delete the schemas of a registry",
		schemaList(), schemaGet(), schemaAdd(), schemaCheck(), schemaDelete())
}

// defineSchema completes a command that talks to a registry, and to no broker.
func defineSchema(command *cobra.Command, run func(*session, *sr.Client) error) *cobra.Command {
	registry := registryFlags{only: true}
	command.Flags().SortFlags = false
	registry.define(command, "use the registry at `URL` (default $"+registryVariable+" or "+defaultRegistry+")")
	return define(command, func(s *session) error {
		if s.cmd.Flags().Changed("bootstrap") && registry.address() == "" {
			return Usage(s.cmd, "--bootstrap does not say where the registry is; give --registry")
		}
		client, err := registry.open(s)
		if err != nil {
			return err
		}
		return registryError(run(s, client))
	})
}

// schemaVersion is the JSON form of a schema. One that was found by its id has no subject or version.
type schemaVersion struct {
	Subject    string               `json:"subject,omitempty"`
	Version    int                  `json:"version,omitempty"`
	ID         int                  `json:"id"`
	Format     string               `json:"format"`
	References []sr.SchemaReference `json:"references"`
	Schema     string               `json:"schema,omitempty"`
}

func versionOf(stored sr.SubjectSchema) schemaVersion {
	return schemaVersion{
		Subject: stored.Subject, Version: stored.Version, ID: stored.ID, Format: stored.Type.String(),
		References: append([]sr.SchemaReference{}, stored.References...),
	}
}

func schemaList() *cobra.Command {
	command := &cobra.Command{
		Use: "list [SUBJECT]", Aliases: []string{"ls"},
		Short:   "List each subject's latest version, or every version of one subject",
		Example: "  klamm schema list\n  klamm schema list orders-value --json",
	}
	return defineSchema(command, func(s *session, registry *sr.Client) error {
		stored, err := listSchemas(s, registry)
		if err != nil {
			return err
		}
		versions, rows := []schemaVersion{}, [][]any{}
		for _, one := range stored {
			var names []string
			for _, reference := range one.References {
				names = append(names, fmt.Sprintf("%s@%d", reference.Subject, reference.Version))
			}
			versions = append(versions, versionOf(one))
			rows = append(rows, []any{one.Subject, one.Version, one.ID, one.Type, strings.Join(names, ", ")})
		}
		return s.result(versions, func() { s.table("SUBJECT|VERSION|ID|FORMAT|REFERENCES", rows) })
	})
}

func listSchemas(s *session, registry *sr.Client) ([]sr.SubjectSchema, error) {
	if len(s.args) > 0 {
		stored, err := registry.Schemas(s.ctx, s.args[0])
		slices.SortFunc(stored, func(a, b sr.SubjectSchema) int { return cmp.Compare(a.Version, b.Version) })
		return stored, err
	}
	// The list of all schemas saves a request for each subject, but a registry may cut it short, or lack it.
	subjects, err := registry.Subjects(s.ctx)
	if err != nil {
		return nil, err
	}
	listed, _ := registry.AllSchemas(sr.WithParams(s.ctx, sr.LatestOnly))
	latest := map[string]sr.SubjectSchema{}
	for _, one := range listed {
		if one.Version > latest[one.Subject].Version {
			latest[one.Subject] = one
		}
	}
	for _, subject := range subjects {
		if _, found := latest[subject]; !found {
			if latest[subject], err = registry.SchemaByVersion(s.ctx, subject, serde.Latest); err != nil {
				return nil, err
			}
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b sr.SubjectSchema) int { return strings.Compare(a.Subject, b.Subject) }), nil
}

func schemaGet() *cobra.Command {
	var version, id int
	command := &cobra.Command{
		Use: "get [SUBJECT]", SuggestFor: []string{"describe", "show"},
		Short:   "Print a subject's schema, or the one with an id",
		Example: "  klamm schema get orders-value --version 1\n  klamm schema get --id 1 --json",
	}
	countFlag(command, &version, "version", "version `N` (default: the latest)")
	countFlag(command, &id, "id", "the schema with the id `N`")
	return defineSchema(command, func(s *session, registry *sr.Client) (err error) {
		stored := sr.SubjectSchema{ID: id}
		switch {
		case len(s.args) > 0 && id == 0:
			stored, err = registry.SchemaByVersion(s.ctx, s.args[0], cmp.Or(version, serde.Latest))
		case len(s.args) == 0 && id != 0 && version == 0:
			stored.Schema, err = registry.SchemaByID(s.ctx, id)
		default:
			return Usage(s.cmd, "give SUBJECT, or --id alone")
		}
		if err != nil {
			return err
		}
		result := versionOf(stored)
		result.Schema = stored.Schema.Schema
		return s.result(result, func() { s.printSchema(result.Schema) })
	})
}

func (s *session) printSchema(text string) {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") == nil { // Protobuf has its lines already.
		text = string(printableJSON(indented.Bytes()))
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); s.terminal {
			line = printable(line)
		}
		fmt.Fprintln(s.out, line)
	}
}

func schemaDelete() *cobra.Command {
	var version int
	var permanent, yes bool
	command := &cobra.Command{
		Use: "delete SUBJECT", Aliases: []string{"rm"},
		Short: "Delete a subject, or one of its versions",
		Long: "Delete a subject, or one of its versions. Its schemas keep their ids, so records stay\n" +
			"readable, unless the deletion is permanent.",
		Example: "  klamm schema delete orders-value --yes",
	}
	countFlag(command, &version, "version", "only version `N`")
	command.Flags().BoolVar(&permanent, "permanent", false, "also give up the ids, so that records with them can no longer be read")
	yesFlag(command, &yes)
	return defineSchema(command, func(s *session, registry *sr.Client) error {
		subject, what, how := s.args[0], "subject "+s.args[0], ""
		if version != 0 {
			what = fmt.Sprintf("version %d of %s", version, subject)
		}
		if permanent {
			how = " for good"
		}
		if !yes && s.interactive() {
			if err := s.confirm("Delete %s%s?", what, how); err != nil {
				return err
			}
		}
		remove := func(how sr.DeleteHow) ([]int, error) {
			if version == 0 {
				return registry.DeleteSubject(s.ctx, subject, how)
			}
			return []int{version}, registry.DeleteSchema(s.ctx, subject, version, how)
		}
		// A registry deletes for good only what is deleted already, and answers "not found" if it was.
		deleted, err := remove(sr.SoftDelete)
		if permanent && (err == nil || serde.IsNotFound(err)) {
			deleted, err = remove(sr.HardDelete)
		}
		if err != nil {
			return err
		}
		return s.result(map[string]any{"subject": subject, "deleted": deleted}, func() { s.line("Deleted %s%s.", what, how) })
	})
}
