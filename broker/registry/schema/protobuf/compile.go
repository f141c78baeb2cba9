package protobuf

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// compiler runs protocompile's phases itself. That library's top package would do it, but it builds
// descriptors while the program starts, and it knows no way to let Java's clients have their two habits.
type compiler struct {
	sources map[string]string
	// loaded holds nil for a file that is under way.
	loaded map[string]linker.File
	files  *protoregistry.Files
}

type compiled struct {
	file       linker.File
	descriptor *descriptorpb.FileDescriptorProto
	// spellsEntries is true if the source wrote out a map's entry message, as Java's clients do.
	spellsEntries bool
}

func newCompiler(references []document.Reference) *compiler {
	c := &compiler{map[string]string{}, map[string]linker.File{}, new(protoregistry.Files)}
	for _, reference := range references {
		c.sources[reference.Name] = reference.Text
	}
	return c
}

func (c *compiler) imports(paths []string) (files linker.Files, err error) {
	for _, path := range paths {
		file, met := c.loaded[path]
		if !met {
			c.loaded[path] = nil
			if file, err = c.load(path); err != nil {
				return nil, err
			}
			c.loaded[path] = file
		}
		if file == nil {
			return nil, fmt.Errorf("the file %.200q imports itself, directly or through others", path)
		}
		files = append(files, file)
	}
	return files, nil
}

func (c *compiler) load(path string) (linker.File, error) {
	if known := standardFile(path); known != nil {
		imported, err := c.imports(protodesc.ToFileDescriptorProto(known).GetDependency())
		if err != nil {
			return nil, err
		}
		if err := c.files.RegisterFile(known); err != nil {
			return nil, err
		}
		return linker.NewFile(known, imported)
	}
	source, found := c.sources[path]
	if !found {
		if source = commonSource(path); source == "" {
			return nil, fmt.Errorf("the import %.200q is neither a reference nor a well-known type", path)
		}
	}
	result, err := c.compile(path, source)
	if err != nil {
		return nil, document.Reference{Name: path}.Blame(err)
	}
	return result.file, nil
}

func (c *compiler) compile(path, source string) (result compiled, err error) {
	defer func() { // As protocompile's own driver does: its phases are not free of panics on odd input.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the file cannot be compiled: %v", fault)
		}
	}()
	if serialized, notBase64 := base64.StdEncoding.DecodeString(strings.TrimSpace(source)); notBase64 == nil {
		if source, err = c.textOf(path, serialized); err != nil {
			return result, fmt.Errorf("in the base64 file descriptor: %w", err)
		}
	}
	parsed, spellsEntries, err := parse(path, source)
	if err != nil {
		return result, err
	}
	result = compiled{descriptor: parsed.FileDescriptorProto(), spellsEntries: spellsEntries}
	result.file, err = c.link(parsed)
	return result, err
}

// textOf sends a descriptor through text, so that it meets the same checks and what is stored is sure to parse.
func (c *compiler) textOf(path string, serialized []byte) (string, error) {
	descriptor := new(descriptorpb.FileDescriptorProto)
	if err := (proto.UnmarshalOptions{RecursionLimit: document.MaxDepth}).Unmarshal(serialized,
		descriptor); err != nil {
		return "", err
	}
	descriptor.Name, descriptor.SourceCodeInfo = &path, nil
	if err := checkNames(descriptor); err != nil {
		return "", err
	}
	if _, err := c.imports(descriptor.GetDependency()); err != nil {
		return "", err
	}
	file, err := protodesc.NewFile(descriptor, c.files)
	if err != nil {
		return "", err
	}
	withFile := new(protoregistry.Files)
	for _, imported := range withImports(file) {
		if err := withFile.RegisterFile(imported); err != nil {
			return "", err
		}
	}
	p := newPrinter(file, dynamicpb.NewTypes(withFile))
	return p.print(protodesc.ToFileDescriptorProto(file)), nil
}

func parse(path, source string) (parsed parser.Result, spellsEntries bool, err error) {
	var refusal error
	handler := reporter.NewHandler(reporter.NewReporter(func(fault reporter.ErrorWithPos) error {
		if strings.Contains(fault.Error(), "map_entry option should not be set explicitly") {
			spellsEntries = true
		} else if refusal == nil {
			refusal = atLine(fault)
		}
		return refusal
	}, nil))
	// In a file whose lines end in CR alone, the first comment would swallow the rest.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	tree, err := parser.Parse(path, strings.NewReader(source), handler)
	if err != nil {
		return nil, false, err
	}
	if err := checkTokens(tree); err != nil {
		return nil, false, err
	}
	if parsed, _ = parser.ResultFromAST(tree, true, handler); refusal != nil { // Its error counts forgiven ones too.
		return nil, false, refusal
	}
	// Kafka Connect writes these options without their import.
	descriptor := parsed.FileDescriptorProto()
	if usesMeta(tree) && !slices.Contains(descriptor.Dependency, metaPath) && path != metaPath {
		descriptor.Dependency = append(descriptor.Dependency, metaPath)
	}
	return parsed, spellsEntries, checkNames(descriptor)
}

func atLine(fault reporter.ErrorWithPos) error {
	return fmt.Errorf("%w, at %d:%d", fault.Unwrap(), fault.GetPosition().Line, fault.GetPosition().Col)
}

func usesMeta(tree *ast.FileNode) (uses bool) {
	_ = ast.Walk(tree, &ast.SimpleVisitor{DoVisitFieldReferenceNode: func(option *ast.FieldReferenceNode) error {
		name := strings.TrimPrefix(string(option.Name.AsIdentifier()), ".")
		uses = uses || strings.HasPrefix(name, "confluent.") && strings.HasSuffix(name, "_meta")
		return nil
	}}) // The visitor never fails.
	return uses
}

func (c *compiler) link(parsed parser.Result) (linker.File, error) {
	imported, err := c.imports(parsed.FileDescriptorProto().GetDependency())
	if err != nil {
		return nil, err
	}
	handler, symbols := reporter.NewHandler(reporter.NewReporter(atLine, nil)), new(linker.Symbols)
	linked, err := linker.Link(parsed, imported, symbols, handler)
	if err != nil {
		return nil, err
	}
	if _, err := options.InterpretOptions(linked, handler); err != nil {
		return nil, err
	}
	if err := linked.ValidateOptions(handler, symbols); err != nil {
		return nil, err
	}
	// This checks the entries that were spelled out, and its descriptors do not keep the syntax tree alive.
	file, err := protodesc.NewFile(linked.FileDescriptorProto(), c.files)
	if err != nil {
		return nil, err
	}
	if err := c.files.RegisterFile(file); err != nil {
		return nil, err
	}
	return linker.NewFile(file, imported)
}
