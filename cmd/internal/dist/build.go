package main

import (
	"cmp"
	"debug/buildinfo"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// platform has Go's names.
type platform struct{ system, arch string }

func parsePlatform(text string) platform {
	system, arch, _ := strings.Cut(text, "/")
	return platform{system, arch}
}

func (p platform) binaryName() string {
	if p.system == "windows" {
		return "klamm.exe"
	}
	return "klamm"
}

// binary is Klamm for one platform, with what must go wherever it does.
type binary struct {
	platform
	version       string
	committed     time.Time
	data, notices []byte
}

func goCommand(p platform, args ...string) *exec.Cmd {
	command := exec.Command("go", args...)
	// Whatever else the environment says of the build must not reach the release.
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.system, "GOARCH="+p.arch,
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOEXPERIMENT=", "GOWORK=off")
	command.Stderr = os.Stderr
	return command
}

func build(p platform, version string) (built binary, err error) {
	scratch, err := os.MkdirTemp("", "klamm-dist-")
	if err != nil {
		return built, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	path := filepath.Join(scratch, "klamm")
	// The linker would drop the debugging information anyway.
	err = goCommand(p, "build", "-trimpath", "-gcflags=all=-dwarf=false",
		"-ldflags", "-s -w -X main.version="+version, "-o", path, "./cmd/klamm").Run()
	if err != nil {
		return built, err
	}
	return load(path, version)
}

// load reads a binary that was built from this checkout.
func load(path, version string) (b binary, err error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return b, err
	}
	if b.version = cmp.Or(version, info.Main.Version); b.version == "(devel)" {
		return b, errors.New("this is no Git checkout, so the build needs a name: give VERSION=v1.2.3")
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	b.platform = platform{settings["GOOS"], settings["GOARCH"]}
	// The fallback is the earliest time that a zip file can hold.
	if b.committed, err = time.Parse(time.RFC3339, cmp.Or(settings["vcs.time"], "1980-01-01T00:00:00Z")); err != nil {
		return b, err
	}
	if b.notices, err = gatherNotices(b.platform); err != nil {
		return b, err
	}
	b.data, err = os.ReadFile(path)
	return b, err
}
