// Package protobuf is the Protobuf format. A schema comes as text or as a file descriptor in base64, and both
// end as the same descriptor, from which its stored form is printed.
package protobuf

import (
	"encoding/base64"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// Schema is a parsed and linked file.
type Schema struct {
	file protoreflect.FileDescriptor
	// types has the messages and extensions of the file and of all that it imports.
	types            *dynamicpb.Types
	text, normalized string
	descriptor       []byte
}

// rootPath is the name that Confluent's clients expect of a file that has none.
const rootPath = "default"

// Parse reads a file, which may import the references and the well-known types.
func Parse(source string, references []document.Reference) (*Schema, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the schema is empty")
	}
	c := newCompiler(references)
	root, err := c.compile(rootPath, source)
	if err != nil {
		return nil, err
	}
	s := &Schema{file: root.file, types: dynamicpb.NewTypes(c.files)}
	stored := newPrinter(root.file, s.types)
	normalized := stored
	stored.spellsEntries, normalized.normalizes = root.spellsEntries, true
	s.text, s.normalized = stored.print(root.descriptor), normalized.print(root.descriptor)
	s.descriptor, err = proto.MarshalOptions{Deterministic: true}.Marshal(root.descriptor)
	return s, err
}

// Name returns the full name of the first message.
func (s *Schema) Name() string {
	if s.file.Messages().Len() == 0 {
		return ""
	}
	return string(s.file.Messages().Get(0).FullName())
}

// Text returns the file without comments, in one layout, with each type's shortest name.
func (s *Schema) Text() string { return s.text }

// Normalized returns the file with full type names, with imports sorted, and with fields in the order of
// their numbers. Messages stay in place, since payloads name them by their position.
func (s *Schema) Normalized() string { return s.normalized }

// Serialized returns the file descriptor in base64.
func (s *Schema) Serialized() string { return base64.StdEncoding.EncodeToString(s.descriptor) }
