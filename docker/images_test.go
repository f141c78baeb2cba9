//go:build containers && linux

package docker

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	smallImage = "localhost/klamm"
	shellImage = "localhost/klamm-testcontainers"
)

// storage holds buildah's images and containers for this run alone.
var storage string

func TestMain(m *testing.M) {
	var err error
	if storage, err = os.MkdirTemp("", "klamm-images-"); err == nil {
		err = buildImages()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(storage) // a leftover temporary folder fails no test
	os.Exit(code)
}

func buildah(args ...string) []string {
	return append([]string{"buildah", "--storage-driver", "vfs", "--root", storage + "/root", "--runroot", storage + "/run"}, args...)
}

func execute(input string, args ...string) (string, error) {
	var complaints strings.Builder
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, output, &complaints)
	}
	return strings.TrimSpace(string(output)), err
}

// standIn replaces both of the base images: this machine's BusyBox and bash, with its Go mounted in.
const standIn = `FROM scratch
COPY busybox /bin/busybox
COPY bash-static /usr/local/bin/bash
RUN ["/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && /bin/mkdir -m 1777 /tmp"]
ENV PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin GOMODCACHE=/modules GOCACHE=/cache GOPROXY=off GOTOOLCHAIN=local
`

func buildImages() error {
	base := filepath.Join(storage, "base")
	if _, err := execute(standIn, "sh", "-c", `mkdir "$0" && cp "$(command -v busybox)" "$(command -v bash-static)" "$0" && cat >"$0/Dockerfile" && go mod download`, base); err != nil {
		return err
	}
	paths, err := execute("", "go", "env", "-json", "GOROOT", "GOMODCACHE", "GOCACHE")
	var goEnv map[string]string
	if err != nil || json.Unmarshal([]byte(paths), &goEnv) != nil {
		return fmt.Errorf("go env gave %q: %w", paths, err)
	}
	build := func(args ...string) error {
		_, err := execute("", buildah(append([]string{"build", "--isolation", "chroot", "--format", "docker", "--pull-never", "--layers"}, args...)...)...)
		return err
	}
	if err := build("-t", "localhost/stand-in", base); err != nil {
		return err
	}
	for image, target := range map[string]string{smallImage: "klamm", shellImage: "testcontainers"} {
		if err := build("-f", "Dockerfile", "-t", image, "--target", target, "--build-arg", "VERSION=v0.0.1-test",
			"--build-arg", "GO_IMAGE=localhost/stand-in", "--build-arg", "SHELL_IMAGE=localhost/stand-in",
			"-v", goEnv["GOROOT"]+":/usr/local/go:ro", "-v", goEnv["GOMODCACHE"]+":/modules", "-v", goEnv["GOCACHE"]+":/cache", ".."); err != nil {
			return err
		}
	}
	return nil
}
