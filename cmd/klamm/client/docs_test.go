package client

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
)

const (
	manualPath      = "../../../docs/command-line.md"
	referenceMarker = "<!-- The rest is written by: go test ./cmd/klamm/client -run Reference -update -->\n"
)

func leaves(commands []*cobra.Command) (all []*cobra.Command) {
	for _, command := range commands {
		if !command.HasSubCommands() || command.Example != "" {
			all = append(all, command)
		}
		all = append(all, leaves(command.Commands())...)
	}
	return all
}

func flagTable(flags *pflag.FlagSet) string {
	table := "| Flag | Meaning |\n|---|---|\n"
	flags.VisitAll(func(flag *pflag.Flag) {
		placeholder, meaning := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + placeholder)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if flag.Value.Type() == "duration" {
			meaning += " (default " + flag.DefValue + ")"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", name, strings.ReplaceAll(meaning, "$", `\$`))
	})
	return table
}

func readManual(t *testing.T) (written, generated string) {
	manual, err := os.ReadFile(manualPath)
	require.NoError(t, err)
	written, generated, found := strings.Cut(strings.ReplaceAll(string(manual), "\r\n", "\n"), referenceMarker)
	require.True(t, found)
	return written, generated
}

func TestReference(t *testing.T) {
	want := "\n### Connection flags\n\n" + flagTable(new(connection).flags())
	for _, command := range leaves(newRoot().Commands()) {
		about := strings.TrimSuffix(command.Long, "\n\n"+positionHelp)
		if about == "" {
			about = command.Short + "."
		}
		want += fmt.Sprintf("\n### klamm %s\n\n%s\n\n%s", strings.TrimSuffix(strings.TrimPrefix(command.UseLine(), "klamm "), " [flags]"), about, flagTable(ownFlags(command)))
	}
	written, generated := readManual(t)
	if *update {
		require.NoError(t, os.WriteFile(manualPath, []byte(written+referenceMarker+want), 0o644))
		return
	}
	require.Equal(t, want, generated)
}

// newSh returns a function that runs a line in a real shell, against a broker of its own.
func newSh(t *testing.T, options ...brokertest.Option) func(line string) string {
	if runtime.GOOS == "windows" {
		t.Skip("the examples are written for a POSIX shell")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	dir, address := t.TempDir(), brokertest.Start(t, options...).Addrs()[0]
	registry := newRegistry(t)
	require.NoError(t, os.Symlink(self, filepath.Join(dir, "klamm")))
	return func(line string) string {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		sh := exec.CommandContext(ctx, "sh", "-c", strings.ReplaceAll(line, defaultRegistry, registry))
		sh.Dir, sh.WaitDelay = dir, patience
		sh.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), bootstrapVariable+"="+address, registryVariable+"="+registry,
			profileFileVariable+"="+filepath.Join(dir, "profiles.json"), "GORACE=atexit_sleep_ms=0")
		output, err := sh.CombinedOutput()
		if sh.ProcessState.ExitCode() != exitFindings {
			require.NoError(t, err, "%s\n%s", line, output)
		}
		return string(output)
	}
}

// The output shown must be what is printed, apart from spacing and times.
func TestManualExamples(t *testing.T) {
	t.Parallel()
	sh := newSh(t)
	written, _ := readManual(t)
	times := regexp.MustCompile(`\d{4}-\d\d-\d\d [\d:.]+|\d{13}`)
	plain := func(text string) string {
		return strings.Join(strings.Fields(times.ReplaceAllString(text, "TIME")), " ")
	}
	blocks := regexp.MustCompile("(?s)```console(\n.*?)```").FindAllStringSubmatch(written, -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		for _, example := range strings.Split(block[1], "\n$ ")[1:] {
			line, shown, _ := strings.Cut(example, "\n")
			require.Equal(t, plain(shown), plain(sh(line)), line)
		}
	}
}

func TestHelpExamples(t *testing.T) {
	t.Parallel()
	sh := newSh(t, append(withACLs, brokertest.Topic("orders", 3))...)
	sh("printf 'a:1\nb:2\nc:3\n' | klamm produce orders --keyed")
	// These need what the examples of other commands make, and must leave it to them until last.
	var later, last []string
	for _, command := range leaves(newRoot().Commands()) {
		require.NotEmpty(t, command.Example, command.CommandPath())
		switch {
		case command.Name() == "import", command.Name() == "restore": // transfer_test.go gives them a second cluster
		case command.Name() == "delete":
			last = append(last, command.Example)
		case slices.Contains([]string{"promote", "demote", "retire", "abort", "move"}, command.Name()): // What they name is not there.
			for line := range strings.Lines(command.Example) {
				sh(fmt.Sprintf("%s || [ $? = %d ]", strings.TrimSpace(line), exitNotFound))
			}
		case command.Name() == "describe":
			later = append(later, command.Example)
		default:
			sh("set -e\n" + command.Example)
		}
	}
	sh("set -e\n" + strings.Join(append(later, last...), "\n"))
}
