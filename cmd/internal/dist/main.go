// Dist builds the release archives and their checksums. Run it from the top of a
// checkout. One commit and one Go toolchain always give the same bytes.
//
// It is not offered to other programs.
package main

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const allPlatforms = "darwin/amd64 darwin/arm64 linux/amd64 linux/arm64 windows/amd64 windows/arm64"

func main() {
	version := flag.String("version", "", "name the build (default: the tag, or a name made from the commit)")
	platforms := flag.String("platforms", "", "OS/ARCH pairs (default "+allPlatforms+")")
	out := flag.String("out", "dist", "the directory for the archives")
	flag.Parse()
	if err := release(*out, *version, strings.Fields(cmp.Or(*platforms, allPlatforms))); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(out, version string, platforms []string) error {
	if !regexp.MustCompile(`^[\w.+-]*$`).MatchString(version) {
		return fmt.Errorf("the version %q cannot be part of a file's name", version)
	}
	manual, err := readManual()
	if err != nil {
		return err
	}
	if err := clearOutput(out); err != nil {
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

// clearOutput removes what an earlier run left, and nothing else.
func clearOutput(out string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(out)
	ours := regexp.MustCompile(`^(klamm_.*\.(tar\.gz|zip)|` + checksumsName + `)$`)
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

func pack(platform, version string, manual []member) (name string, archive []byte, err error) {
	system, arch, _ := strings.Cut(platform, "/")
	binary, info, err := build(system, arch, version)
	if err != nil {
		return "", nil, err
	}
	if version = cmp.Or(version, info.Main.Version); version == "(devel)" {
		return "", nil, errors.New("this is no Git checkout, so the build needs a name: make dist VERSION=v1.2.3")
	}
	dir := fmt.Sprintf("klamm_%s_%s_%s", version, system, arch)
	if system == "windows" {
		archive, err = writeZip(dir, append([]member{{"klamm.exe", 0o755, binary}}, manual...), commitTime(info))
		return dir + ".zip", archive, err
	}
	archive, err = writeTarGz(dir, append([]member{{"klamm", 0o755, binary}}, manual...), commitTime(info))
	return dir + ".tar.gz", archive, err
}

func build(system, arch, version string) (binary []byte, info *buildinfo.BuildInfo, err error) {
	scratch, err := os.MkdirTemp("", "klamm-dist-")
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	path := filepath.Join(scratch, "klamm")
	command := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", path, "./cmd/klamm")
	// Whatever else the environment says of the build must not reach the release.
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch,
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOEXPERIMENT=", "GOWORK=off")
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return nil, nil, err
	}
	if info, err = buildinfo.ReadFile(path); err != nil {
		return nil, nil, err
	}
	binary, err = os.ReadFile(path)
	return binary, info, err
}

// commitTime falls back on the earliest time that a zip file can hold.
func commitTime(info *buildinfo.BuildInfo) time.Time {
	for _, setting := range info.Settings {
		if at, err := time.Parse(time.RFC3339, setting.Value); setting.Key == "vcs.time" && err == nil {
			return at.UTC()
		}
	}
	return time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
}
