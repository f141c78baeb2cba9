// Dist builds the release archives and their checksums, or with -kits the packages of
// testkits/. Run it from the top of a checkout. One commit and one Go toolchain
// always give the same bytes.
//
// It is not offered to other programs.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const allPlatforms = "darwin/amd64 darwin/arm64 linux/amd64 linux/arm64 windows/amd64 windows/arm64"

func main() {
	version := flag.String("version", "", "name the build (default: the tag, or a name made from the commit)")
	platforms := flag.String("platforms", "", "OS/ARCH pairs (default "+allPlatforms+")")
	out := flag.String("out", "dist", "the directory for the archives")
	kits := flag.Bool("kits", false, "build the wheels, jars and npm archives instead")
	notices := flag.Bool("notices", false, "write only "+noticesName+", for this machine's platform")
	flag.Parse()
	var err error
	switch targets := strings.Fields(cmp.Or(*platforms, allPlatforms)); {
	case *notices:
		err = writeNotices(*out)
	case *kits:
		err = releaseKits(*out, *version, targets)
	default:
		err = release(*out, *version, targets)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func releaseKits(out, version string, platforms []string) error {
	if _, err := parseKitVersion(version); err != nil && version != "" {
		return err
	}
	var binaries []binary
	for _, platform := range platforms {
		b, err := build(parsePlatform(platform), version)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		binaries = append(binaries, b)
	}
	return writeKits(out, binaries)
}

func release(out, version string, platforms []string) error {
	if !regexp.MustCompile(`^[\w.+-]*$`).MatchString(version) {
		return fmt.Errorf("the version %q cannot be part of a file's name", version)
	}
	manual, err := readManual()
	if err != nil {
		return err
	}
	if err := clearOutput(out, `klamm_.*\.(tar\.gz|zip)|`+checksumsName); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range platforms {
		name, archive, err := pack(platform, version, manual)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, checksumsName), []byte(sums.String()), 0o644)
}

const checksumsName = "SHA256SUMS"

// clearOutput removes what an earlier run left, whose names match a pattern, and nothing else.
func clearOutput(out, pattern string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(out)
	ours := regexp.MustCompile(`^(` + pattern + `)$`)
	for _, entry := range entries {
		if ours.MatchString(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(out, entry.Name())))
		}
	}
	return err
}

func readManual() (files []member, err error) {
	paths := []string{"README.md"}
	for _, pattern := range []string{"LICENSE*", "docs/*.*", "docs/*/*.*"} {
		found, _ := filepath.Glob(pattern) // fails only for a bad pattern
		paths = append(paths, found...)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, member{filepath.ToSlash(path), 0o644, data})
	}
	return files, nil
}

func pack(target, version string, manual []member) (name string, archive []byte, err error) {
	b, err := build(parsePlatform(target), version)
	if err != nil {
		return "", nil, err
	}
	dir := fmt.Sprintf("klamm_%s_%s_%s", b.version, b.system, b.arch)
	files := append([]member{{b.binaryName(), 0o755, b.data}, {noticesName, 0o644, b.notices}}, manual...)
	if b.system == "windows" {
		archive, err = writeZip(dir, files, b.committed)
		return dir + ".zip", archive, err
	}
	archive, err = writeTarGz(dir, files, b.committed)
	return dir + ".tar.gz", archive, err
}
