//go:build containers && linux

package docker

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	gateway = "172.30.0.1"
	dataDir = "/var/lib/kafka/data"
)

// engine does what a container engine does on one bridge network. Its host is a
// network namespace too, so nothing of this machine's network is touched.
type engine struct {
	*testing.T
	host      place
	hostsFile string
	places    int
}

// place is a network namespace.
type place struct {
	engine        *engine
	namespace, ip string
}

func newEngine(t *testing.T) *engine {
	e := &engine{T: t, hostsFile: filepath.Join(t.TempDir(), "hosts")}
	require.NoError(t, os.WriteFile(e.hostsFile, []byte("127.0.0.1 localhost\n"), 0o644))
	e.host = e.newNamespace()
	e.host.shell(`ip link add br0 type bridge && ip addr add ` + gateway + `/24 dev br0 && ip link set br0 up &&
		echo 1 >/proc/sys/net/ipv4/conf/br0/route_localnet &&
		nft 'add table nat; add chain nat out { type nat hook output priority -100; };
			add chain nat post { type nat hook postrouting priority 100; }; add rule nat post ip saddr 127.0.0.0/8 oifname br0 masquerade'`)
	return e
}

func (e *engine) must(args ...string) string {
	e.Helper()
	output, err := execute("", args...)
	require.NoError(e, err)
	return output
}

func (e *engine) newNamespace() place {
	p := place{engine: e, namespace: "klamm-" + rand.Text()[:8]}
	e.must("ip", "netns", "add", p.namespace)
	e.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		e.must("ip", "netns", "delete", p.namespace)
	})
	p.shell("ip link set lo up")
	return p
}

// join adds a place to the network. Only other containers can resolve its name.
func (e *engine) join(name string) place {
	p := e.newNamespace()
	e.places++
	p.ip = fmt.Sprintf("172.30.0.%d", e.places+1)
	e.host.shell(fmt.Sprintf("ip link add v%d type veth peer name eth0 netns %s && ip link set v%[1]d master br0 up", e.places, p.namespace))
	p.shell(fmt.Sprintf("ip addr add %s/24 dev eth0 && ip link set eth0 up && ip route add default via %s", p.ip, gateway))
	e.must("sh", "-c", `echo "$1" >>"$0"`, e.hostsFile, p.ip+" "+name)
	return p
}

// publish forwards a port of the host's loopback, from the gateway's address as Docker does.
func (e *engine) publish(hostPort string, to place, port string) {
	e.host.shell(fmt.Sprintf("nft add rule nat out ip daddr 127.0.0.1 tcp dport %s dnat to %s:%s", hostPort, to.ip, port))
}

// command runs in the mount namespace that ip makes for it, which keeps the hosts file to itself.
func (p place) command(args ...string) []string {
	if p.ip != "" {
		args = append([]string{"sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, p.engine.hostsFile}, args...)
	}
	return append([]string{"ip", "netns", "exec", p.namespace}, args...)
}

func (p place) shell(script string) {
	p.engine.Helper()
	p.engine.must("ip", "netns", "exec", p.namespace, "sh", "-c", script)
}

// processes returns those that this test has started in the namespace.
func (p place) processes() []string {
	return strings.Fields(p.engine.must("ip", "netns", "pids", p.namespace))
}

func (p place) signal(signal syscall.Signal) {
	for _, text := range p.processes() {
		if pid, err := strconv.Atoi(text); err == nil {
			_ = syscall.Kill(pid, signal) // it may have ended meanwhile
		}
	}
}

func (p place) kcat(input, bootstrap string, args ...string) string {
	p.engine.Helper()
	output, err := execute(input, p.command(append([]string{"timeout", "60", "kcat", "-b", bootstrap}, args...)...)...)
	require.NoError(p.engine, err)
	return output
}

type container struct {
	place
	name    string
	flags   []string // of buildah run
	logPath string
	config  struct {
		Entrypoint, Cmd []string
		Healthcheck     struct{ Test []string }
	}
}

// create takes the flags of buildah run, which are like Docker's.
func (e *engine) create(at place, image string, flags ...string) *container {
	c := &container{place: at, name: e.must(buildah("from", "--pull-never", image)...), flags: flags, logPath: filepath.Join(e.TempDir(), "log")}
	if slices.ContainsFunc(flags, func(flag string) bool { return strings.HasSuffix(flag, ":"+dataDir) }) {
		e.must(buildah("config", "--volume", dataDir+"-", c.name)...) // buildah would mount the image's own volume over it
	}
	var inspected struct {
		Docker struct{ Config json.RawMessage }
	}
	require.NoError(e, json.Unmarshal([]byte(e.must(buildah("inspect", "--type", "image", image)...)), &inspected))
	require.NoError(e, json.Unmarshal(inspected.Docker.Config, &c.config))
	e.Cleanup(func() {
		if e.Failed() {
			e.Logf("the log of %s:\n%s", at.ip, c.log())
		}
	})
	return c
}

func (c *container) inside(args ...string) []string {
	run := []string{"run", "--isolation", "chroot", "-v", c.engine.hostsFile + ":/etc/hosts:ro"}
	return c.command(buildah(slices.Concat(run, c.flags, []string{c.name, "--"}, args)...)...)
}

// start puts args in place of the image's command, if there are any.
func (c *container) start(args ...string) {
	if len(args) == 0 {
		args = c.config.Cmd
	}
	log, err := os.Create(c.logPath)
	require.NoError(c.engine, err)
	defer func() { require.NoError(c.engine, log.Close()) }()
	line := c.inside(slices.Concat(c.config.Entrypoint, args)...)
	command := exec.Command(line[0], line[1:]...)
	command.Stdout, command.Stderr = log, log
	require.NoError(c.engine, command.Start())
	c.engine.Cleanup(func() {
		c.kill()
		_ = command.Wait() // it was killed
	})
}

func (c *container) kill() {
	c.engine.await(func() bool {
		c.signal(syscall.SIGKILL)
		return len(c.processes()) == 0
	})
}

func (c *container) log() string {
	log, _ := os.ReadFile(c.logPath) // there is none before the start
	return string(log)
}

func (c *container) awaitLog(text string) {
	c.engine.Helper()
	c.engine.await(func() bool {
		require.NotContains(c.engine, c.log(), "klamm: ", "the start failed")
		return strings.Contains(c.log(), text)
	})
}

// isHealthy runs the image's own health check.
func (c *container) isHealthy() bool {
	require.Equal(c.engine, "CMD", c.config.Healthcheck.Test[0])
	_, err := execute("", c.inside(c.config.Healthcheck.Test[1:]...)...)
	return err == nil
}

func (c *container) awaitHealthy() {
	c.engine.Helper()
	c.awaitLog("Klamm is ready")
	c.engine.await(c.isHealthy)
}

func (e *engine) await(condition func() bool) {
	e.Helper()
	for deadline, tick := time.Now().Add(2*time.Minute), time.Tick(100*time.Millisecond); !condition(); <-tick {
		require.False(e, time.Now().After(deadline), "the condition did not come true")
	}
}
