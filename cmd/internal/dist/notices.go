package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const noticesName = "THIRD-PARTY-NOTICES.txt"

var (
	noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying|copyright|patents)([.-].*)?$`)
	// noNotices goes into the packages that hold no binary.
	noNotices = []byte("This package holds no library of others. The package with Klamm's binary has the notices of\n" +
		"the libraries in that.\n")
)

// libraryFormat has go list print, for each package of others, its library's name, that
// library's folder and its own.
const libraryFormat = `{{if .Standard}}Go	{{.Root}}	{{.Dir}}` +
	`{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Version}}	{{.Module.Dir}}	{{.Dir}}{{end}}`

// gatherNotices returns the licences of all that is linked into a platform's binary. It looks
// from each package's folder up to its library's, since a part may have a licence of its own.
func gatherNotices(p platform) ([]byte, error) {
	listed, err := goCommand(p, "list", "-deps", "-f", libraryFormat, "./cmd/klamm").Output()
	if err != nil {
		return nil, err
	}
	paths := map[string]string{} // by heading
	for line := range strings.Lines(string(listed)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) != 3 {
			continue
		}
		library, root := fields[0], fields[1]
		found, err := noticeFiles(root, fields[2])
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no licence file in %s", library, root)
		}
		for _, path := range found {
			paths[library+": "+filepath.ToSlash(path[len(root)+1:])] = path
		}
	}
	notices := bytes.NewBufferString("Klamm's binary contains these libraries, under these terms.\n")
	for _, heading := range slices.Sorted(maps.Keys(paths)) {
		text, err := os.ReadFile(paths[heading])
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(notices, "\n==== %s ====\n\n%s\n", heading, bytes.TrimRight(text, "\r\n"))
	}
	return notices.Bytes(), nil
}

// writeNotices serves the container images, which build their own binary.
func writeNotices(out string) error {
	notices, err := gatherNotices(platform{runtime.GOOS, runtime.GOARCH})
	if err = cmp.Or(err, os.MkdirAll(out, 0o755)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, noticesName), notices, 0o644)
}

func noticeFiles(root, dir string) (paths []string, err error) {
	for ; len(dir) >= len(root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && noticeFile.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, nil
}
