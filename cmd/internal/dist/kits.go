package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// kitNames is what Python and Node call each platform. A static binary suits any C library,
// and the oldest macOS is the Go toolchain's.
var kitNames = map[platform]struct{ wheel, nodeSystem, nodeArch string }{
	{"darwin", "amd64"}:  {"macosx_12_0_x86_64", "darwin", "x64"},
	{"darwin", "arm64"}:  {"macosx_12_0_arm64", "darwin", "arm64"},
	{"linux", "amd64"}:   {"manylinux_2_17_x86_64.musllinux_1_1_x86_64", "linux", "x64"},
	{"linux", "arm64"}:   {"manylinux_2_17_aarch64.musllinux_1_1_aarch64", "linux", "arm64"},
	{"windows", "amd64"}: {"win_amd64", "win32", "x64"},
	{"windows", "arm64"}: {"win_arm64", "win32", "arm64"},
}

// kitVersion is one version as each ecosystem spells it.
type kitVersion struct{ python, semantic string }

var (
	versionPattern    = regexp.MustCompile(`^v?(\d+\.\d+\.\d+)(?:[-+]([0-9A-Za-z]+(?:[-+.][0-9A-Za-z]+)*))?$`)
	preReleasePattern = regexp.MustCompile(`^(?:(a)lpha|(b)eta|(rc))\.?(\d+)$`)
)

func parseKitVersion(text string) (kitVersion, error) {
	parts := versionPattern.FindStringSubmatch(text)
	if parts == nil {
		return kitVersion{}, fmt.Errorf("packages need a version such as v1.2.3 or v1.2.3-rc.1, and not %q", text)
	}
	release, suffix := parts[1], strings.ReplaceAll(parts[2], "+", "-") // npm would drop what follows a plus
	switch {
	case suffix == "":
		return kitVersion{release, release}, nil
	case preReleasePattern.MatchString(suffix):
		return kitVersion{release + preReleasePattern.ReplaceAllString(suffix, "$1$2$3$4"), release + "-" + suffix}, nil
	}
	local := strings.ToLower(strings.ReplaceAll(suffix, "-", "."))
	return kitVersion{release + ".dev0+" + local, release + "-" + suffix}, nil
}

// writeKits writes the packages of testkits/ for some binaries of one version.
func writeKits(out string, binaries []binary) error {
	version, err := parseKitVersion(binaries[0].version)
	if err != nil {
		return err
	}
	for _, b := range binaries {
		if _, isKnown := kitNames[b.platform]; !isKnown {
			return fmt.Errorf("there are no packages for %s/%s", b.system, b.arch)
		}
	}
	var files []member
	for _, pack := range []func([]binary, kitVersion) ([]member, error){packWheels, packNode, packJars} {
		packed, err := pack(binaries, version)
		if err != nil {
			return err
		}
		files = append(files, packed...)
	}
	err = errors.Join(clearOutput(out, `klamm-.*\.(whl|tgz)`), os.RemoveAll(filepath.Join(out, mavenDir)))
	if err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(out, file.path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.data, file.mode)); err != nil {
			return err
		}
		if !strings.HasSuffix(path, ".sha1") {
			fmt.Println(path)
		}
	}
	return nil
}

// readTree returns the files below dir whose paths match a pattern.
func readTree(dir, pattern string) (files []member, err error) {
	tree, wanted := os.DirFS(dir), regexp.MustCompile(`^(`+pattern+`)$`)
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted.MatchString(path) {
			return err
		}
		data, err := fs.ReadFile(tree, path)
		files = append(files, member{path, 0o644, data})
		return err
	})
	return files, err
}
