package avro

import (
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/verdict"
)

// CanRead applies the specification's rules of schema resolution. A path is a record's name and its field.
func (s *Schema) CanRead(writer *Schema) []verdict.Incompatibility {
	c := comparison{records: map[[2]*node][]verdict.Incompatibility{}}
	found := c.compare(s.root, writer.root, s.root.name)
	if c.steps > verdict.MaxSteps {
		return verdict.TooComplex()
	}
	return found
}

type comparison struct {
	// records has the verdict on each pair that was met. A pair under way counts as readable, which ends a cycle.
	records map[[2]*node][]verdict.Incompatibility
	steps   int
}

func (c *comparison) compare(reader, writer *node, path string) (found []verdict.Incompatibility) {
	if c.steps += 1 + len(reader.branches); c.steps > verdict.MaxSteps {
		return nil
	}
	switch {
	case writer.kind == union:
		for _, branch := range writer.branches {
			found = verdict.Join(found, c.compare(reader, branch, path))
		}
		return found
	case reader.kind == union:
		return c.chooseBranch(reader, writer, path)
	case reader.kind == writer.kind && !matches(reader, writer):
		return verdict.Of("NAME_MISMATCH", path, "the reader's %s has no alias for the writer's %s", reader.name,
			writer.name)
	case !matches(reader, writer):
		return verdict.Of("TYPE_MISMATCH", path, "the reader's %s cannot hold the writer's %s", reader.label(),
			writer.label())
	case reader.kind == record:
		return c.compareRecords(reader, writer)
	case reader.kind == enum:
		return c.compareEnums(reader, writer, path)
	case reader.element != nil:
		return c.compare(reader.element, writer.element, path)
	case reader.sizeBytes != writer.sizeBytes:
		return verdict.Of("FIXED_SIZE_MISMATCH", path, "%s has %d bytes for the reader and %d for the writer",
			reader.name, reader.sizeBytes, writer.sizeBytes)
	}
	return nil
}

// matches looks at kinds and names alone. Namespaces count only in aliases.
func matches(reader, writer *node) bool {
	if reader.kind == writer.kind {
		_, readerName := splitName(reader.name)
		_, writerName := splitName(writer.name)
		return readerName == writerName || slices.Contains(reader.aliases, writer.name)
	}
	switch writer.kind {
	case integer:
		return reader.kind == long || reader.kind == float || reader.kind == double
	case long:
		return reader.kind == float || reader.kind == double
	case float:
		return reader.kind == double
	case text:
		return reader.kind == binary
	case binary:
		return reader.kind == text
	}
	return false
}

// chooseBranch gives the faults of the branch that came closest, which say more than that none fits.
func (c *comparison) chooseBranch(reader, writer *node, path string) (closest []verdict.Incompatibility) {
	for _, branch := range reader.branches {
		if c.steps += len(branch.aliases); matches(branch, writer) {
			if closest = c.compare(branch, writer, path); len(closest) == 0 {
				return nil
			}
		}
	}
	if closest != nil {
		return closest
	}
	return verdict.Of("MISSING_UNION_BRANCH", path, "the reader's union has no branch for the writer's %s",
		writer.label())
}

func (c *comparison) compareEnums(reader, writer *node, path string) []verdict.Incompatibility {
	c.steps += len(writer.symbols)
	missing := slices.DeleteFunc(slices.Clone(writer.symbols), func(symbol string) bool {
		_, known := reader.positions[symbol]
		return known
	})
	if len(missing) == 0 || reader.defaultSymbol != nil {
		return nil
	}
	return verdict.Of("MISSING_ENUM_SYMBOLS", path, "the reader's %s has no default, and lacks the writer's %.300s",
		reader.name, strings.Join(missing, ", "))
}

func (c *comparison) compareRecords(reader, writer *node) []verdict.Incompatibility {
	pair := [2]*node{reader, writer}
	found, met := c.records[pair]
	if met {
		return found
	}
	c.records[pair] = nil
	for _, f := range reader.fields {
		found = verdict.Join(found, c.compareField(f, writer, reader.name+"."+f.name))
	}
	c.records[pair] = found
	return found
}

func (c *comparison) compareField(f *field, writer *node, path string) []verdict.Incompatibility {
	const noDefault = "READER_FIELD_MISSING_DEFAULT_VALUE"
	c.steps += 1 + len(f.aliases)
	var source *field
	for _, name := range append([]string{f.name}, f.aliases...) {
		i, written := writer.positions[name]
		if !written || writer.fields[i] == source {
			continue
		}
		if source != nil {
			return verdict.Of("AMBIGUOUS_ALIAS", path, "the field stands for both %s and %s of the writer",
				source.name, name)
		}
		source = writer.fields[i]
	}
	switch {
	case source != nil:
		return c.compare(f.node, source.node, path)
	case f.hasDefault:
		return nil
	case f.declaredDefault != nil:
		return verdict.Of(noDefault, path, "the writer lacks the field %s, and the reader's default %s is no %s",
			f.name, f.declaredDefault.Brief(), f.node.label())
	}
	return verdict.Of(noDefault, path, "the writer lacks the field %s, and the reader has no default for it", f.name)
}
