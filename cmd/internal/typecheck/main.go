// Typecheck checks the packages that it is given, for the platform that GOOS and GOARCH
// name. It works from source, and so takes seconds where a cross build takes minutes.
//
// It is not offered to other programs.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
)

// listedPackage is part of the output of go list.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
}

func main() {
	if err := checkAll(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func checkAll(patterns []string) error {
	list := exec.Command("go", append([]string{"list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly"}, patterns...)...)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	c := checker{files: token.NewFileSet(), checked: map[string]*types.Package{"unsafe": types.Unsafe}}
	// Each package is listed after those that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		c.current = listedPackage{}
		if err := decoder.Decode(&c.current); err != nil {
			return err
		}
		if err := c.check(); err != nil {
			return err
		}
	}
	return nil
}

type checker struct {
	files   *token.FileSet
	checked map[string]*types.Package
	current listedPackage
}

func (c *checker) Import(path string) (*types.Package, error) {
	if p := c.checked[cmp.Or(c.current.ImportMap[path], path)]; p != nil {
		return p, nil
	}
	return nil, errors.New("go list did not name it")
}

func (c *checker) check() (err error) {
	p := c.current
	if c.checked[p.ImportPath] != nil {
		return nil
	}
	files := make([]*ast.File, len(p.GoFiles))
	for i, name := range p.GoFiles {
		if files[i], err = parser.ParseFile(c.files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution); err != nil {
			return err
		}
	}
	config := types.Config{Importer: c, IgnoreFuncBodies: p.DepOnly, Sizes: types.SizesFor("gc", cmp.Or(os.Getenv("GOARCH"), "amd64"))}
	c.checked[p.ImportPath], err = config.Check(p.ImportPath, c.files, files, nil)
	return err
}
