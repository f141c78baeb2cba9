package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The steps of docs/cluster.md that change the voters.
const (
	stepStandalone = "serve node1.properties --standalone"
	stepPromote    = "cluster promote 4"
	stepDemote     = "cluster demote 2"
)

// startWithBootstrap runs a controller that is told only where some others are.
func (s *site) startWithBootstrap(id int, roles string, servers []int, args ...string) {
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, s.address(server, 1))
	}
	listeners := "CONTROLLER://" + s.address(id, 1)
	if strings.Contains(roles, "broker") {
		listeners += ",PLAINTEXT://" + s.address(id, 0)
	}
	file := s.data(id) + ".properties"
	require.NoError(s, os.WriteFile(file, fmt.Appendf(nil, "process.roles=%s\nnode.id=%d\nlisteners=%s\n"+
		"controller.quorum.bootstrap.servers=%s\nlog.dirs=%s\n",
		roles, id, listeners, strings.Join(addresses, ","), s.data(id)), 0o600))
	s.serve(id, append([]string{"serve", file}, args...)...)
}

func TestAClusterGrowsFromOneControllerAndShrinksToOne(t *testing.T) {
	const both = "broker,controller"
	s, servers := newSite(t), []int{1, 2}
	s.startWithBootstrap(2, both, servers, "--override", "controller.quorum.auto.join.enable=true")
	s.startWithBootstrap(1, both, servers, strings.Fields(stepStandalone)[2:]...)
	s.awaitVoters("1,2")
	s.fillOrders("--replicas 1")

	_, err := s.try("", stepPromote, io.Discard)
	require.ErrorContains(t, err, "the quorum knows no node 4")
	s.startWithBootstrap(4, "controller", servers)
	s.await(stepPromote, func(output string) bool { return strings.Contains(output, "Controller 4 is a voter") })
	s.awaitVoters("1,2,4")

	s.run("y\n", stepDemote)
	s.awaitVoters("1,4")
	require.Contains(t, s.retire(4, stepRetire), "Controller 4 has no vote, and is unregistered.")
	_, err = s.try("", stepRetire, io.Discard)
	require.ErrorContains(t, err, "has no node 4")
	s.awaitVoters("1")
	s.requireOrders()
}
