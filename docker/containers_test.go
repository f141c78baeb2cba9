//go:build containers && linux

package docker

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// requireBothConnect has each client read what the other wrote, one of them in a group.
func requireBothConnect(e *engine, fromHost, fromSibling string) {
	e.Helper()
	sibling := e.join("app")
	e.host.kcat("from the host", fromHost, "-P", "-t", "orders", "-p", "0")
	sibling.kcat("from a sibling", fromSibling, "-P", "-t", "orders", "-p", "0")
	const both = "from the host\nfrom a sibling"
	require.Equal(e, both, e.host.kcat("", fromHost, "-G", "g", "-X", "auto.offset.reset=earliest", "-c", "2", "orders"))
	require.Equal(e, both, sibling.kcat("", fromSibling, "-C", "-t", "orders", "-c", "2"))
}

// newVolume is an empty directory that belongs to the image's user, as a new volume does.
func newVolume(t *testing.T) []string {
	dir := t.TempDir()
	require.NoError(t, os.Chown(dir, 1000, 0))
	return []string{"-v", dir + ":" + dataDir}
}

func TestWithNoSettingsTheHostAndSiblingsConnect(t *testing.T) {
	e := newEngine(t)
	c := e.create(e.join("kafka"), smallImage)
	e.publish("9092", c.place, "9092")
	e.publish("19080", c.place, "9080")
	require.False(t, c.isHealthy())
	c.start()
	c.awaitHealthy()
	require.Contains(t, e.host.kcat("", "localhost:9092", "-L"), "broker 1 at localhost:9092")
	requireBothConnect(e, "localhost:9092", "kafka:9092")
	require.Contains(t, e.must(c.inside("klamm", "version")...), "v0.0.1-test")

	var users []string
	for _, pid := range c.processes() {
		if status, _ := os.ReadFile("/proc/" + pid + "/status"); strings.HasPrefix(string(status), "Name:\tklamm\n") {
			users = append(users, regexp.MustCompile(`Uid:\t(\d+)`).FindStringSubmatch(string(status))[1])
		}
	}
	require.Equal(t, []string{"1000"}, users)

	get := func(path string, headers ...string) error {
		_, err := execute("", e.host.command(append([]string{"busybox", "wget", "-Y", "off", "-qO-", "http://127.0.0.1:19080" + path}, headers...)...)...)
		return err
	}
	token := regexp.MustCompile(`token=(\w+)`).FindStringSubmatch(c.log())[1]
	require.NoError(t, get("/readyz"))
	require.ErrorContains(t, get("/api/v1/faults"), "401")
	require.NoError(t, get("/api/v1/faults", "--header", "Authorization: Bearer "+token))
}

func TestAnotherPublishedPortWithThreeBrokersAndASeed(t *testing.T) {
	e := newEngine(t)
	seed := filepath.Join(t.TempDir(), "seed.yaml")
	require.NoError(t, os.WriteFile(seed, []byte("topics: [{name: greetings, replicas: 3, records: [hello]}]"), 0o644))
	c := e.create(e.join("kafka"), smallImage, "-e", "KAFKA_PUBLISHED_ADDRESS=localhost:19092", "-v", seed+":/seed.yaml:ro", "-e", "KLAMM_SEED=/seed.yaml")
	for _, port := range []string{"9092", "9093", "9094"} {
		e.publish("1"+port, c.place, port)
	}
	c.start("--brokers", "3", "--ephemeral")
	c.awaitHealthy()
	require.Contains(t, e.host.kcat("", "localhost:19093", "-L"), "broker 3 at localhost:19094")
	require.Equal(t, "hello", e.host.kcat("", "localhost:19092", "-C", "-t", "greetings", "-e"))
	requireBothConnect(e, "localhost:19092", "kafka:9092")
}

// composeUp runs the services of a Compose file with their ports, variables and volumes.
func composeUp(e *engine, path string) map[string]*container {
	text, err := os.ReadFile(path)
	require.NoError(e, err)
	var file struct {
		Services map[string]struct {
			Ports, Volumes []string
			Environment    map[string]string
		}
	}
	require.NoError(e, yaml.Unmarshal(text, &file))
	containers := map[string]*container{}
	for name, service := range file.Services {
		require.Regexp(e, ":"+dataDir+"$", service.Volumes[0])
		flags := newVolume(e.T)
		for variable, value := range service.Environment {
			flags = append(flags, "-e", variable+"="+value)
		}
		containers[name] = e.create(e.join(name), smallImage, flags...)
		for _, mapping := range service.Ports {
			hostPort, port, _ := strings.Cut(strings.TrimPrefix(mapping, "127.0.0.1:"), ":")
			e.publish(hostPort, containers[name].place, port)
		}
	}
	for _, c := range containers {
		c.start()
	}
	for _, c := range containers {
		c.awaitHealthy()
	}
	return containers
}

func TestComposeOfOneNodeKeepsItsData(t *testing.T) {
	e := newEngine(t)
	c := composeUp(e, "compose.yaml")["klamm"]
	requireBothConnect(e, "localhost:9092", "klamm:9092")
	c.kill()
	c = e.create(c.place, smallImage, c.flags...)
	c.start()
	c.awaitHealthy()
	require.Contains(t, e.host.kcat("", "localhost:9092", "-L"), `"orders" with 6 partitions`)
	require.Equal(t, "from the host\nfrom a sibling", e.host.kcat("", "localhost:9092", "-C", "-t", "orders", "-e"))
}

func TestComposeOfThreeNodesOutlivesOne(t *testing.T) {
	e := newEngine(t)
	nodes := composeUp(e, "compose.cluster.yaml")
	require.Contains(t, e.host.kcat("", "localhost:9092", "-L"), "3 brokers")
	requireBothConnect(e, "localhost:9092", "klamm-2:19092")
	nodes["klamm-1"].kill()
	e.host.kcat("after", "localhost:9093", "-P", "-t", "orders", "-p", "0")
	require.Equal(t, "from the host\nfrom a sibling\nafter", e.host.kcat("", "localhost:9094", "-C", "-t", "orders", "-c", "3"))
}

func TestBothImagesCarryTheLicenceNotices(t *testing.T) {
	e := newEngine(t)
	for _, image := range []string{smallImage, shellImage} {
		root := e.must(buildah("mount", e.create(e.host, image).name)...)
		notices, err := os.ReadFile(root + "/usr/share/doc/klamm/THIRD-PARTY-NOTICES.txt")
		require.NoError(t, err, image)
		require.Contains(t, string(notices), "==== github.com/twmb/franz-go ", image)
	}
}
