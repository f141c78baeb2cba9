package jsonschema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// maxPatternSize bounds a schema's compiled patterns together, since a{1000} is short to write.
const maxPatternSize = 500_000

type compiler struct {
	library
	nodes map[*jsontree.Value]*node
	// queue has a reader for each node, so that a long chain of "$ref" needs no deep stack.
	queue       []*keywords
	patterns    map[string]*pattern
	patternSize int
}

func newCompiler() *compiler {
	return &compiler{
		library: library{map[string]*resource{}, map[*jsontree.Value]*resource{}},
		nodes:   map[*jsontree.Value]*node{}, patterns: map[string]*pattern{},
	}
}

func (c *compiler) compile(tree *jsontree.Value) (*node, error) {
	root := c.nodeFor(tree, nil, "#")
	for i := 0; i < len(c.queue); i++ {
		if k := c.queue[i]; k.read() != nil {
			return nil, fmt.Errorf("at %s: %w", k.location(), k.err)
		}
	}
	heights := map[*node]int{}
	for _, k := range c.queue {
		if err := measure(k.node, heights, 0); err != nil {
			return nil, fmt.Errorf("at %s: %w", k.location(), err)
		}
	}
	return root, nil
}

// nodeFor returns a node that is filled in later.
func (c *compiler) nodeFor(v *jsontree.Value, parent *keywords, step string) *node {
	if c.nodes[v] == nil {
		c.nodes[v] = &node{types: anyType}
		k := &keywords{compiler: c, node: c.nodes[v], schema: v, home: c.homes[v], parent: parent, step: step}
		if k.home == nil && parent != nil {
			k.home = parent.home
		}
		c.queue = append(c.queue, k)
	}
	return c.nodes[v]
}

// inPlace returns the schemas that apply to the same value as n.
func (n *node) inPlace() []*node {
	return slices.Concat(n.all, n.choices, n.not, []*node{n.condition, n.then, n.orElse},
		slices.Collect(maps.Values(n.dependents)))
}

// measure refuses a cycle that never goes into a property or item, which no validator would leave.
func measure(n *node, heights map[*node]int, depth int) error {
	const underWay = -1
	switch {
	case heights[n] == underWay:
		return errors.New(`"$ref" leads in a circle without going into a property or item`)
	case depth+heights[n] > document.MaxDepth:
		return document.ErrTooDeep
	case n == nil || heights[n] > 0:
		return nil
	}
	heights[n] = underWay
	height := 0
	for _, inner := range n.inPlace() {
		if err := measure(inner, heights, depth+1); err != nil {
			return err
		}
		height = max(height, heights[inner])
	}
	heights[n] = height + 1
	return nil
}

func (c *compiler) pattern(source string) (*pattern, error) {
	if known := c.patterns[source]; known != nil {
		return known, nil
	}
	p, translated := &pattern{source: source}, translatePattern(source)
	c.patterns[source] = p
	tree, err := syntax.Parse(translated, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		switch fault.Code {
		case syntax.ErrMissingBracket, syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrTrailingBackslash,
			syntax.ErrMissingRepeatArgument:
			return nil, err
		}
		return p, nil // It may be right for JavaScript or Java.
	}
	p.size = sizeOf(tree)
	if c.patternSize += p.size; c.patternSize > maxPatternSize {
		return nil, fmt.Errorf("the patterns are over the limit of %d steps together", maxPatternSize)
	}
	p.compiled, err = regexp.Compile(translated)
	return p, err
}

// translatePattern rewrites JavaScript's \u00e9, which Go writes \x{00e9}.
func translatePattern(source string) string {
	var translated strings.Builder
	for {
		before, after, found := strings.Cut(source, `\`)
		if translated.WriteString(before); !found {
			return translated.String()
		}
		if len(after) >= len("u00e9") && after[0] == 'u' && after[1] != '{' {
			translated.WriteString(`\x{` + after[1:5] + "}")
			source = after[5:]
		} else {
			escaped := min(1, len(after))
			translated.WriteString(`\` + after[:escaped])
			source = after[escaped:]
		}
	}
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		size += sizeOf(part)
	}
	return size * cmp.Or(max(tree.Min, tree.Max), 1)
}
