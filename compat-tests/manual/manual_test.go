// Package manual checks that the Markdown pages point only at things that exist.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]+`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	// sourcePath is a word that starts with one of the repository's folders.
	sourcePath = regexp.MustCompile("[\\s`](?:\\./)?" +
		`((?:\.ci|broker|cmd|compat-tests|coordinator|docker|docs|protocol|replica|storage|testkits)/[\w./*-]*)`)
	// placedName is how a page says where something is: `Log.Append` in `storage/append.go`.
	placedName = regexp.MustCompile("`([\\w.]+)` in `([\\w/-]+\\.go)`")
)

// manual is the Markdown pages of a tree, by path.
type manual struct {
	tree  fs.FS
	pages map[string]string
}

func load(t *testing.T, tree fs.FS) manual {
	m := manual{tree, map[string]string{}}
	// These hold what is built or installed, and other people's pages with it.
	foreign := []string{"bin", "dist", "node_modules", "target", "testdata", "venv"}
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains(foreign, entry.Name())):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			data, err := fs.ReadFile(tree, name)
			m.pages[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
			return err
		}
		return nil
	}))
	return m
}

func (m manual) has(pattern string) bool {
	found, _ := fs.Glob(m.tree, pattern) // a malformed pattern finds nothing
	return len(found) > 0
}

// hasAnchor derives anchors from headings as GitHub does.
func (m manual) hasAnchor(page, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(m.pages[page], ""), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

// declares reports whether a Go file declares a function, a type, or a method given as Type.Method.
func (m manual) declares(file, name string) bool {
	declaration := `(?m)^(func|type) ` + name + `\b`
	if receiver, method, isMethod := strings.Cut(name, "."); isMethod {
		declaration = `(?m)^func \((\w+ )?\*?` + receiver + `(\[.*\])?\) ` + method + `\(`
	}
	source, err := fs.ReadFile(m.tree, file)
	return err == nil && regexp.MustCompile(declaration).Match(source)
}

func (m manual) brokenLinks(page string) (broken []string) {
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(m.pages[page], ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		file, anchor, hasAnchor := strings.Cut(match[1], "#")
		target := page
		if file != "" {
			target = path.Join(path.Dir(page), file)
		}
		if !m.has(target) || hasAnchor && !m.hasAnchor(target, anchor) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func (m manual) missingSources(page string) (missing []string) {
	for _, match := range sourcePath.FindAllStringSubmatch(m.pages[page], -1) {
		name := strings.TrimRight(match[1], "./") // a full stop, or Go's /...
		if !m.has(name) && !m.has(path.Join(path.Dir(page), name)) {
			missing = append(missing, name)
		}
	}
	for _, match := range placedName.FindAllStringSubmatch(m.pages[page], -1) {
		if !m.declares(match[2], match[1]) {
			missing = append(missing, match[1]+" in "+match[2])
		}
	}
	return missing
}

func (m manual) faults() (faults []string) {
	for page := range m.pages {
		for _, target := range append(m.brokenLinks(page), m.missingSources(page)...) {
			faults = append(faults, fmt.Sprintf("%s: there is no %s", page, target))
		}
		if strings.HasPrefix(page, "docs/") && !strings.Contains(m.pages["README.md"], "]("+page+")") {
			faults = append(faults, "README.md: it does not list "+page)
		}
	}
	slices.Sort(faults)
	return faults
}

func TestEveryLinkAndSourcePathExists(t *testing.T) {
	m := load(t, os.DirFS("../.."))
	require.Contains(t, m.pages, "docs/architecture.md")
	for _, fault := range m.faults() {
		t.Error(fault)
	}
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	file := func(lines ...string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(strings.Join(lines, "\n"))} }
	m := load(t, fstest.MapFS{
		"README.md":      file("[a](docs/a.md) [b](docs/a.md#kafkas-own-files) [c](docs/a.md#comment) [d](docs/gone.md)"),
		"docs/orphan.md": file("# Top", "[up](#top), [down](#bottom), `[code](nowhere)` and [out](https://example.com)"),
		"docs/a.md": file("## Kafka's own `files`", "```sh", "# comment", "go test ./storage/... ./replica/...", "```",
			"`Log.Append` in `storage/log.go`, `Log.Read` in `storage/log.go`, `storage/*.go` and `storage/gone.go`"),
		"storage/log.go": file("func (l *Log) Append() {}", "func (l *Log) ReadAll() {}"),
	})
	require.Equal(t, []string{
		"README.md: it does not list docs/orphan.md",
		"README.md: there is no docs/a.md#comment",
		"README.md: there is no docs/gone.md",
		"docs/a.md: there is no Log.Read in storage/log.go",
		"docs/a.md: there is no replica",
		"docs/a.md: there is no storage/gone.go",
		"docs/orphan.md: there is no #bottom",
	}, m.faults())
}
