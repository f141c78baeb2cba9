package embedding

import (
	"bytes"
	"flag"
	"go/ast"
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite api.txt")

// TestThePublicAPIIsAsPromised fails on any change, so that each one shows in review. A line
// that changes or leaves api.txt breaks programs, and needs an upgrade step in CHANGELOG.md.
func TestThePublicAPIIsAsPromised(t *testing.T) {
	api := exportedFrom(t, "broker") + "\n" + exportedFrom(t, "broker/brokertest")
	if *update {
		require.NoError(t, os.WriteFile("api.txt", []byte(api), 0o644))
	}
	require.Equal(t, read(t, "api.txt"), api, "if that is meant, run: go test ./compat-tests/embedding -run PublicAPI -update")
}

// exportedFrom prints a package's exported declarations without comments or bodies.
func exportedFrom(t *testing.T, dir string) string {
	positions := token.NewFileSet()
	paths, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
	require.NoError(t, err)
	var files []*ast.File
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	pkg, err := doc.NewFromFiles(positions, files, dir)
	require.NoError(t, err)

	out := bytes.NewBufferString("package " + dir + "\n\n")
	write := func(declaration ast.Decl) {
		ast.Inspect(declaration, func(node ast.Node) bool {
			if fields, ok := node.(*ast.StructType); ok {
				fields.Incomplete = false // unexported fields are no part of it
			}
			return true
		})
		require.NoError(t, format.Node(out, token.NewFileSet(), declaration))
		out.WriteByte('\n')
	}
	writeAll := func(values []*doc.Value, functions []*doc.Func) {
		for _, value := range values {
			write(value.Decl)
		}
		for _, function := range functions {
			write(function.Decl)
		}
	}
	writeAll(append(pkg.Consts, pkg.Vars...), pkg.Funcs)
	for _, kind := range pkg.Types {
		write(kind.Decl)
		writeAll(append(kind.Consts, kind.Vars...), append(kind.Funcs, kind.Methods...))
	}
	return out.String()
}
