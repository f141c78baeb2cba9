package browser

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/compat-tests/ports"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

var onKafka = flag.Bool("kafka", false, "also run the console on the reference Kafka")

// binaryDir holds klamm, once a test has needed it.
var binaryDir string

var buildBinary = sync.OnceValue(func() (err error) {
	if binaryDir, err = os.MkdirTemp("", "klamm-browser-"); err != nil {
		return err
	}
	if output, err := exec.Command("go", "build", "-C", "../..", "-o", binaryDir, "./cmd/klamm").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
})

func removeBinary() { _ = os.RemoveAll(binaryDir) } // A leftover folder fails no test.

// runKlamm starts a process that ends with the test. The result waits for the link that it prints.
func runKlamm(t *testing.T, args ...string) (link func() string) {
	require.NoError(t, buildBinary())
	command := exec.Command(filepath.Join(binaryDir, "klamm"), append(args, "--http", "127.0.0.1:0")...)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr, command.Dir = command.Stdout, t.TempDir()
	require.NoError(t, command.Start())
	links, said := make(chan string, 1), new(strings.Builder)
	var reading sync.WaitGroup
	reading.Go(func() {
		defer close(links)
		pattern := regexp.MustCompile(`^(?:HTTP|The console) is at (\S+)`)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			fmt.Fprintln(said, lines.Text())
			if found := pattern.FindStringSubmatch(lines.Text()); found != nil {
				links <- found[1]
			}
		}
	})
	t.Cleanup(func() {
		_ = command.Process.Kill() // It may have ended by itself.
		reading.Wait()
		if _ = command.Wait(); t.Failed() {
			t.Logf("klamm %s:\n%.3000s", args[0], said)
		}
	})
	return func() string {
		link := <-links
		require.NotEmpty(t, link)
		return link
	}
}

// follow opens a link that klamm has printed.
func follow(t *testing.T, link string) *tab {
	base, query, _ := strings.Cut(link, "/?")
	b := newTab(t, strings.TrimSuffix(base, "/"))
	b.open("?" + query)
	b.awaitLoad("Overview")
	return b
}

func connect(t *testing.T, address string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.RetryTimeout(patience))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func freeAddress(t *testing.T) string {
	address, err := ports.FreeAddr()
	require.NoError(t, err)
	return address
}

// startSecured runs three nodes with logins and ACLs, on which bob has no right.
func startSecured(t *testing.T) (address, link string) {
	var clients, voters []string
	for id := 1; id <= 3; id++ {
		clients, voters = append(clients, freeAddress(t)), append(voters, fmt.Sprint(id, "@", freeAddress(t)))
	}
	var links []func() string
	for i := range clients {
		path := filepath.Join(t.TempDir(), "server.properties")
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `node.id=%d
process.roles=broker,controller
listeners=CLIENTS://%s,CONTROLLER://%s
controller.quorum.voters=%s
controller.listener.names=CONTROLLER
inter.broker.listener.name=CLIENTS
listener.security.protocol.map=CLIENTS:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:admin
offsets.topic.num.partitions=1
`, i+1, clients[i], voters[i][2:], strings.Join(voters, ",")), 0o600))
		links = append(links, runKlamm(t, "serve", path, "--ephemeral", "--user", "admin:secret", "--user", "bob:secret"))
	}
	for _, await := range links {
		link = await()
	}
	return clients[0], link
}

func TestASecuredClusterOfSeveralProcesses(t *testing.T) {
	address, link := startSecured(t)
	b := follow(t, link)
	b.see(".stats", "All up")
	admin := connect(t, address, kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism()))
	b.liveATopicsLife(admin)
	b.manageAccess(admin, func() {
		require.NoError(t, connect(t, address, kgo.SASL(scram.Auth{User: "carol", Pass: "second"}.AsSha512Mechanism())).Ping(t.Context()))
	})
	b.click("nav a", "Cluster")
	b.await("a disk of each broker", func() bool { return len(b.texts("table[aria-label=Disks] tbody code")) == 3 })
	b.see("#quorum", "leads")

	link = runKlamm(t, "console", "-b", address, "--user", "bob:secret")()
	require.Contains(t, link, "?token=", "a login is not lent to every user of the machine")
	bob := follow(t, link)
	bob.click("nav a", "Topics")
	bob.click("button", "Create")
	bob.enter("name", "orders"+kb.Enter)
	bob.see("dialog [role=alert]", "ACLs do not allow")
}

func TestReadOnly(t *testing.T) {
	c, _ := start(t, 1, orders(1))
	c.produce(numbered(1)...)
	c.commit("billing", "orders", 0)
	b := follow(t, runKlamm(t, "console", "-b", c.Addresses()[0], "--read-only")())
	b.see("#bar", "Read-only")
	for address, shown := range map[string]string{"#/topics": "orders", "#/topic?name=orders&open=0-0": "record 0", "#/group?name=billing": "nobody"} {
		b.open(address)
		b.see("tbody", shown)
		b.see(".about", " ")
		require.NotRegexp(t, "…|Produce", b.texts("main button, .tabs a"), address)
	}
	require.Equal(t, 403, evaluate[int](b, `fetch('/console/delete-topic', {method: 'POST', body: '{"name":"orders"}'}).then((r) => r.status)`))
	require.NoError(t, c.Stop(t.Context(), 1))
	b.see("[role=alert]", "not answer")
	require.NotRegexp(t, "context|dial", b.texts("[role=alert]"))

	b = follow(t, runKlamm(t, "serve", "--ephemeral", "--listen", "127.0.0.1:0", "--console-read-only")())
	b.click("nav a", "Faults")
	b.see("tbody", "Running")
	b.seeExactly("main button")
	for route, status := range map[string]int{
		"POST brokers/stop": 403, "POST faults": 403, "DELETE faults": 403, "POST reset": 403, "POST clear": 403,
		"POST await/records": 400, // which only wants another body
	} {
		method, path, _ := strings.Cut(route, " ")
		call := fmt.Sprintf(`fetch('/api/v1/%s', {method: '%s', body: '{"all":true}'}).then((r) => r.status)`, path, method)
		require.Equal(t, status, evaluate[int](b, call), route)
	}
}

func TestOnApacheKafka(t *testing.T) {
	if !*onKafka {
		t.Skip("give -kafka, as make browser-kafka does")
	}
	kafka, err := reference.Start(t.Context(), reference.Options{Settings: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	b := follow(t, runKlamm(t, "console", "-b", kafka.Addrs()[0])())
	b.see(".stats", "All up")
	b.see("table[aria-label=Brokers]", kafka.Addrs()[0])
	b.seeExactly(".plot")
	client := connect(t, kafka.Addrs()[0])
	b.liveATopicsLife(client)
	b.manageAccess(client, func() {})
	b.click("nav a", "Cluster")
	b.see("#quorum", "Node 1 leads")
	b.see("table[aria-label=Disks]", kafka.Nodes[0].LogDir())
	b.see(".brief", "No replica is being moved.\nNo coordinator knows")
	b.click("nav a", "Doctor")
	b.see(".about", "sampled record")
}
