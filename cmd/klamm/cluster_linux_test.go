package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests follow the manual with klamm's own commands. Linux alone has a whole network of
// loopback addresses, so that each node can keep its ports across restarts.

const sitePatience = 2 * time.Minute

// site is the machines of one cluster.
type site struct {
	*testing.T
	dir     string
	network string // such as 127.4.2.
	port    int    // below the ports that the system hands out
	voters  []int
	extra   string // settings of every node
	stops   map[int]func()
}

func newSite(t *testing.T, voters ...int) *site {
	t.Parallel()
	s := &site{
		T: t, dir: t.TempDir(), voters: voters, stops: map[int]func(){},
		network: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250)), port: 10_000 + rand.IntN(9000),
	}
	t.Cleanup(func() {
		for id := range s.stops {
			s.stop(id)
		}
	})
	return s
}

func (s *site) data(id int) string { return filepath.Join(s.dir, fmt.Sprint(id)) }

func (s *site) address(id, listener int) string {
	return fmt.Sprintf("%s%d:%d", s.network, id, s.port+listener)
}

// start runs klamm serve with a file as the manual shows it. A node that is no voter is only a broker.
func (s *site) start(ids ...int) {
	for _, id := range ids {
		var voters []string
		for _, voter := range s.voters {
			voters = append(voters, fmt.Sprintf("%d@%s", voter, s.address(voter, 1)))
		}
		roles, listeners := "broker", "PLAINTEXT://"+s.address(id, 0)
		if slices.Contains(s.voters, id) {
			roles, listeners = "broker,controller", listeners+",CONTROLLER://"+s.address(id, 1)
		}
		file := s.data(id) + ".properties"
		require.NoError(s, os.WriteFile(file, fmt.Appendf(nil, "process.roles=%s\nnode.id=%d\nlisteners=%s\n"+
			"controller.listener.names=CONTROLLER\ncontroller.quorum.voters=%s\nlog.dirs=%s\n"+
			"group.initial.rebalance.delay.ms=0\n%s", roles, id, listeners, strings.Join(voters, ","), s.data(id), s.extra), 0o600))
		s.serve(id, "serve", file)
	}
	s.await("cluster", func(output string) bool {
		return !slices.ContainsFunc(ids, func(id int) bool { return !regexp.MustCompile(s.address(id, 0) + ` .* up\n`).MatchString(output) })
	})
}

func (s *site) serve(id int, args ...string) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		root := newRootCommand()
		root.SetArgs(append(args, "--http", "off"))
		root.SetErr(s.Output())
		assert.NoError(s, root.ExecuteContext(ctx))
	})
	s.stops[id] = func() {
		cancel()
		running.Wait()
	}
}

func (s *site) stop(ids ...int) {
	for _, id := range ids {
		s.stops[id]()
		delete(s.stops, id)
	}
}

func (s *site) lose(ids ...int) {
	for _, id := range ids {
		s.stop(id)
		require.NoError(s, os.RemoveAll(s.data(id)))
	}
}

// try connects to node 1.
func (s *site) try(input, line string, notes io.Writer) (string, error) {
	var output bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append(strings.Fields(line), "-b", s.address(1, 0), "--timeout", sitePatience.String()))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&output)
	root.SetErr(notes)
	ctx, cancel := context.WithTimeout(s.Context(), sitePatience)
	defer cancel()
	err := root.ExecuteContext(ctx)
	return output.String(), err
}

func (s *site) run(input, line string) string {
	s.Helper()
	output, err := s.try(input, line, s.Output())
	require.NoError(s, err, "klamm %s\n%s", line, output)
	return output
}

func (s *site) await(line string, isRight func(output string) bool) {
	s.Helper()
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		output, err := s.try("", line, io.Discard)
		assert.True(t, isRight(output), "klamm %s: %v\n%s", line, err, output)
	}, sitePatience, 100*time.Millisecond)
}

func (s *site) awaitVoters(list string) {
	s.Helper()
	s.await("cluster --json", func(output string) bool {
		return strings.Contains(strings.Join(strings.Fields(output), ""), `"voters":[`+list+`]`)
	})
}

// The steps of docs/cluster.md, as it writes them.
const (
	stepDevelop   = "serve --brokers 3"
	stepServe     = "serve node1.properties"
	stepWait      = "cluster wait"
	stepElect     = "cluster elect"
	stepRebalance = "cluster rebalance"
	stepReplicas  = "topic alter orders --replicas 3"
	stepRetire    = "cluster retire 4"
)

func TestTheManualHasNoOtherSteps(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cluster.md")
	require.NoError(t, err)
	var steps []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n *```").FindAllStringSubmatch(string(manual), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			steps = append(steps, strings.TrimPrefix(strings.TrimSpace(line), "klamm "))
		}
	}
	require.ElementsMatch(t, []string{
		stepDevelop, stepServe, stepStandalone, stepWait, stepElect, stepRebalance, stepReplicas, stepPromote, stepDemote, stepRetire,
	}, steps)
	require.NotRegexp(t, `kafka-[a-z-]+\.sh`, string(manual))
}

func TestAClusterInOneProcess(t *testing.T) {
	s := newSite(t)
	s.serve(1, append(strings.Fields(stepDevelop), "--listen", s.address(1, 0), "--data-dir", s.dir)...)
	s.awaitVoters("1,2,3")
}

func (s *site) fillOrders(flags string) {
	s.run("", "topic create orders --partitions 4 "+flags)
	for partition := range 4 {
		s.run(fmt.Sprintln(partition), fmt.Sprint("produce orders --partition ", partition))
	}
}

func (s *site) requireOrders() {
	s.Helper()
	s.await("consume orders", func(output string) bool {
		return slices.Equal(slices.Sorted(strings.FieldsSeq(output)), []string{"0", "1", "2", "3"})
	})
}

// restart is a rolling one.
func (s *site) restart(ids ...int) {
	for _, id := range ids {
		s.stop(id)
		s.start(id)
		s.run("", stepWait)
	}
}

// trigger closes its channel when it is told a text.
type trigger struct {
	text  string
	fired chan struct{}
}

func (t trigger) Write(note []byte) (int, error) {
	if bytes.Contains(note, []byte(t.text)) {
		close(t.fired)
	}
	return len(note), nil
}

// retire stops the node when the command asks for that.
func (s *site) retire(id int, line string) string {
	asked, ended := trigger{"Stop it now", make(chan struct{})}, make(chan string, 1)
	go func() {
		output, err := s.try("y\n", line, asked)
		assert.NoError(s, err)
		ended <- output
	}()
	select {
	case <-asked.fired:
		s.stop(id)
	case output := <-ended:
		require.Fail(s, "it did not wait for the node to stop", output)
	}
	return <-ended
}

func TestAClusterIsRestartedGrownShrunkAndMended(t *testing.T) {
	s := newSite(t, 1, 2, 3)
	s.start(1, 2, 3)
	s.fillOrders("")
	s.restart(1, 2, 3)
	s.run("", stepElect)

	s.start(4)
	s.run("y\n", stepRebalance)
	require.Len(t, regexp.MustCompile(` 1 +3 .* up\n`).FindAllString(s.run("", "cluster"), -1), 4, "each leads one, and holds three")
	require.Contains(t, s.retire(4, stepRetire), "Broker 4 holds nothing, and is unregistered.")
	_, err := s.try("", stepRetire, io.Discard)
	require.ErrorContains(t, err, "has no node 4")

	s.lose(3)
	s.start(3)
	s.run("", stepWait)
	s.stop(2)
	s.requireOrders()
}

func TestANodeBecomesAClusterWhichThenLosesAVoter(t *testing.T) {
	s := newSite(t, 1)
	s.start(1)
	s.fillOrders("")
	s.voters = []int{1, 2, 3, 4}
	s.stop(1)
	s.start(1, 2, 3, 4)
	s.awaitVoters("1,2,3,4")
	s.run("y\n", stepReplicas)

	require.Contains(t, s.retire(4, stepRetire), "Controller 4 has no vote, and is unregistered.")
	s.restart(1, 2, 3) // Their settings still list it.
	s.awaitVoters("1,2,3")
	s.requireOrders()
}

func TestTwoOfThreeDisksAreLost(t *testing.T) {
	for name, hasMetadata := range map[string]bool{"with the survivor's metadata": true, "with folders alone": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1, 2, 3)
			s.extra = "offsets.topic.num.partitions=7\n"
			s.start(1, 2, 3)
			s.fillOrders("")
			s.run("", "topic create single --partitions 3 --replicas 1")
			groups := []string{"billing", "audit", "search"}
			for _, group := range groups {
				s.await("group seek "+group+" --topic orders --to end", func(output string) bool { return strings.Contains(output, "Moved") })
			}
			s.run("", stepWait)
			s.stop(1)
			s.lose(2, 3)
			if !hasMetadata {
				require.NoError(t, os.RemoveAll(filepath.Join(s.data(1), "raft")))
			}

			preview, err := runLogCommand("repair", s.data(1), "--rebuild-metadata", "--lost", "2,3")
			require.ErrorContains(t, err, "nothing was changed")
			if hasMetadata {
				require.Regexp(t, `single: partition \d,\d: every replica is lost`, preview)
			} else {
				require.Contains(t, preview, "__consumer_offsets: restored from its folders, with 7 partitions\n")
			}
			_, err = runLogCommand("repair", s.data(1), "--rebuild-metadata", "--lost", "2,3", "--yes")
			require.NoError(t, err)
			s.start(1, 2, 3)
			if hasMetadata {
				s.await("accept-loss --dry-run", func(output string) bool { return strings.Count(output, "\nsingle ") == 2 })
				s.run("", "accept-loss single --yes")
			}
			s.awaitVoters("1,2,3")
			s.run("", stepWait)

			s.lose(3) // The new cluster bears a loss again.
			s.requireOrders()
			s.run("new\n", "produce orders")
			for _, group := range groups {
				s.await("group describe "+group, regexp.MustCompile(`\nLag +1\n`).MatchString)
			}
		})
	}
}
