package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/klamm-io/klamm/broker/registry/schema"
	"github.com/klamm-io/klamm/broker/tools/serde"
)

// schemaInput is the flags that describe a schema in a file.
type schemaInput struct {
	format     sr.SchemaType
	references []sr.SchemaReference
	normalize  bool
}

func (in *schemaInput) define(command *cobra.Command) {
	flags := command.Flags()
	flags.Func("format", "`NAME` is avro, protobuf or json (default: by .avsc or .proto, or else the subject's)", func(name string) error {
		if notEmpty(name) != nil || in.format.UnmarshalText([]byte(name)) != nil {
			return errors.New("choose avro, protobuf or json")
		}
		return nil
	})
	flags.Func("reference", "the type, import or $ref NAME is in a subject, as `NAME=SUBJECT[@VERSION]`; repeatable", func(text string) error {
		name, target, err := splitPair(text)
		subject, version := splitVersion(target)
		in.references = append(in.references, sr.SchemaReference{Name: name, Subject: subject, Version: version})
		return err
	})
	flags.BoolVar(&in.normalize, "normalize", false, "have the registry normalize the schema first")
}

// splitVersion reads SUBJECT[@VERSION]. Without a version it returns 0.
func splitVersion(text string) (subject string, version int) {
	if at := strings.LastIndexByte(text, '@'); at > 0 {
		if version, err := strconv.ParseUint(text[at+1:], 10, 31); err == nil && version > 0 {
			return text[:at], int(version)
		}
	}
	return text, 0
}

// read takes the schema from the FILE argument or standard input.
func (in *schemaInput) read(s *session, registry *sr.Client) (given sr.Schema, err error) {
	input, path := s.cmd.InOrStdin(), ""
	if len(s.args) > 1 && s.args[1] != "-" {
		path = s.args[1]
		file, err := os.Open(path)
		if err != nil {
			return given, err
		}
		defer func() { _ = file.Close() }() // It was only read.
		input = file
	}
	if isTerminal(input) {
		s.note("Type the schema, and end with Ctrl-D.")
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), schema.MaxTextBytes+1))
	switch {
	case err != nil:
		return given, err
	case len(text) > schema.MaxTextBytes:
		return given, fmt.Errorf("the schema is over the limit of %d bytes", schema.MaxTextBytes)
	case !utf8.Valid(text):
		return given, errors.New("the schema is not UTF-8; save it in that encoding")
	}
	given = sr.Schema{Schema: string(text), References: in.references}
	if given.Type, err = in.formatOf(s, registry, path); err != nil {
		return given, err
	}
	if in.normalize {
		s.ctx = sr.WithParams(s.ctx, sr.Normalize)
	}
	return given, in.pinReferences(s, registry)
}

// formatOf does not go by .json or by the content, since many an Avro schema is a valid JSON Schema too.
func (in *schemaInput) formatOf(s *session, registry *sr.Client, path string) (sr.SchemaType, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case s.cmd.Flags().Changed("format"):
		return in.format, nil
	case extension == ".avsc":
		return sr.TypeAvro, nil
	case extension == ".proto":
		return sr.TypeProtobuf, nil
	}
	latest, err := registry.SchemaByVersion(s.ctx, s.args[0], serde.Latest)
	if serde.IsNotFound(err) {
		return 0, Usage(s.cmd, "subject %q is new, so give --format avro, protobuf or json", s.args[0])
	}
	return latest.Type, err
}

func (in *schemaInput) pinReferences(s *session, registry *sr.Client) error {
	for i, reference := range in.references {
		if reference.Version == 0 {
			latest, err := registry.SchemaByVersion(s.ctx, reference.Subject, serde.Latest)
			if err != nil {
				return fmt.Errorf("reference %q: %w", reference.Name, err)
			}
			in.references[i].Version = latest.Version
		}
	}
	return nil
}

func schemaAdd() *cobra.Command {
	var in schemaInput
	command := &cobra.Command{
		Use: "add SUBJECT [FILE]", SuggestFor: []string{"register", "create"},
		Short: "Register a schema as a subject's next version",
		Long: "Register the schema in FILE or standard input as a subject's next version, unless the\n" +
			"subject has it already. Clients look for a topic's schemas in TOPIC-value and TOPIC-key.",
		Example: `  echo '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}' > order.avsc` + "\n" +
			"  klamm schema add orders-value order.avsc\n" +
			`  echo '{"item": "tea"}' | klamm produce orders --registry ` + defaultRegistry,
	}
	in.define(command)
	return defineSchema(command, func(s *session, registry *sr.Client) error {
		given, err := in.read(s, registry)
		if err != nil {
			return err
		}
		if _, err := registry.RegisterSchema(s.ctx, s.args[0], given, -1, -1); err != nil { // The registry picks both numbers.
			return err
		}
		stored, err := registry.LookupSchema(s.ctx, s.args[0], given)
		if err != nil {
			return fmt.Errorf("the schema is registered, but its version is unknown: %w", err)
		}
		return s.result(versionOf(stored), func() {
			s.line("The schema is version %d of %s, with id %d.", stored.Version, stored.Subject, stored.ID)
		})
	})
}

func schemaCheck() *cobra.Command {
	var in schemaInput
	command := &cobra.Command{
		Use:   "check SUBJECT [FILE]",
		Short: "Say whether a subject would take a schema, and why not",
		Long: "Say whether the schema in FILE or standard input meets the subject's compatibility level,\n" +
			"and which field breaks which rule. It registers nothing. A refusal gives exit status 5.",
		Example: "  klamm schema get orders-value | klamm schema check orders-value",
	}
	in.define(command)
	return defineSchema(command, func(s *session, registry *sr.Client) error {
		const byLevel = -2 // The versions to compare with are those that the level names.
		given, err := in.read(s, registry)
		if err != nil {
			return err
		}
		verdict, err := registry.CheckCompatibility(sr.WithParams(s.ctx, sr.Verbose), s.args[0], byLevel, given)
		if err != nil {
			return err
		}
		err = s.result(map[string]any{"compatible": verdict.Is, "reasons": append([]string{}, verdict.Messages...)}, func() {
			if verdict.Is {
				s.line("The schema is compatible with %s.", s.args[0])
			}
			for _, reason := range verdict.Messages {
				s.paragraph("- ", reason)
			}
		})
		if err == nil && !verdict.Is {
			return exitError{exitFindings, fmt.Errorf("the schema is not compatible with %s", s.args[0])}
		}
		return err
	})
}
