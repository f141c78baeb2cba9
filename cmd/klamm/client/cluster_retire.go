package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/balance"
)

// retirement is the JSON result of cluster retire.
type retirement struct {
	Node  tools.NodeRoles      `json:"node"`
	Moves []tools.Reassignment `json:"moves"`
	// LeftToDo is empty, unless the cluster cannot change its voters.
	LeftToDo string `json:"left_to_do"`
	DryRun   bool   `json:"dry_run"`
}

func clusterRetire() *cobra.Command {
	var care caution
	var mover mover
	command := &cobra.Command{
		Use:        "retire ID",
		SuggestFor: []string{"decommission", "remove", "unregister"},
		Short:      "Empty a node, and remove it from the cluster",
		Long: "Move a node's replicas to the other brokers, take its vote, wait until you have stopped it,\n" +
			"and remove its registration. It may be down already. If you interrupt it, run it again.",
		Example: "  klamm cluster retire 4",
	}
	mover.define(command, &care)
	care.define(command)
	return define(command, func(s *session) error {
		id, err := parseNodeID(s.args[0])
		if err != nil {
			return Usage(s.cmd, "%v", err)
		}
		if err := s.connect(); err != nil {
			return err
		}
		r := retirement{Moves: []tools.Reassignment{}, DryRun: care.dryRun}
		if r.Node, err = tools.DescribeNode(s.ctx, s.kafka, id); err != nil {
			return err
		}
		if err := r.carryOut(s, &mover); err != nil {
			return err
		}
		return s.result(r, func() {
			if r.Node.IsBroker {
				s.outcome(care.dryRun, "Broker %d holds nothing, and is unregistered.", id)
			}
			if r.LeftToDo != "" {
				s.paragraph("Left to do: ", r.LeftToDo)
			} else if r.Node.IsController {
				s.outcome(care.dryRun, "Controller %d has no vote, and is unregistered.", id)
			}
		})
	})
}

func (r *retirement) carryOut(s *session, m *mover) error {
	id := r.Node.ID
	if r.Node.IsVoter && len(r.Node.Voters) == 1 {
		return fmt.Errorf("node %d is the only voter; add another first, with klamm cluster promote", id)
	}
	if err := r.drain(s, m); err != nil || m.care.dryRun {
		return err
	}
	if len(r.Moves) == 0 && !m.care.yes {
		if err := s.confirm("Node %d holds no replicas. Remove it from the cluster?", id); err != nil {
			return err
		}
	}
	if err := r.takeVote(s); err != nil || !r.Node.IsBroker && r.LeftToDo != "" {
		return err
	}
	if err := r.awaitStop(s); err != nil {
		return err
	}
	m.care.yes = true // Topics that were created meanwhile may have replicas on it.
	if err := r.drain(s, m); err != nil {
		return err
	}
	if r.Node.IsBroker {
		if err := tools.UnregisterBroker(s.ctx, s.kafka, id); err != nil {
			return err
		}
	}
	if !r.Node.IsController || r.LeftToDo != "" {
		return nil
	}
	return tools.UnregisterController(s.ctx, s.kafka, id)
}

// takeVote comes before the stop, as the majority that decides it may need the node.
func (r *retirement) takeVote(s *session) error {
	if !r.Node.IsVoter {
		return nil
	}
	c, err := tools.DescribeController(s.ctx, s.kafka, r.Node.ID)
	if err == nil || errors.Is(err, tools.ErrNotFound) { // The settings can name a voter that has never run.
		err = tools.RemoveVoter(s.ctx, s.kafka, c)
	}
	if errors.Is(err, kerr.UnsupportedVersion) {
		r.LeftToDo = fmt.Sprintf("node %d is still a voter, as this cluster takes its voters from "+
			"controller.quorum.voters alone. Take it out of that on the other nodes.", r.Node.ID)
		return nil
	}
	return err
}

func (r *retirement) drain(s *session, m *mover) error {
	if !r.Node.IsBroker {
		return nil
	}
	if err := m.resume(s); err != nil {
		return err
	}
	plan, err := m.run(s, tools.RebalanceRequest{Goal: balance.Least, Drain: []int32{r.Node.ID}})
	r.Moves = append(r.Moves, plan.Moves...)
	return err
}

// awaitStop is needed because a node that runs would register again.
func (r *retirement) awaitStop(s *session) error {
	id, isAsked := r.Node.ID, false
	return tools.Poll(s.ctx, func() (bool, error) {
		isRunning, err := tools.IsServing(s.ctx, s.kafka, id)
		if err == nil && !isRunning && r.Node.IsController {
			isRunning, err = tools.IsFollowing(s.ctx, s.kafka, id)
		}
		if isRunning && !isAsked {
			s.note("Node %d is no longer needed. Stop it now; this waits for that.", id)
			isAsked = true
		}
		return !isRunning, err
	})
}

func clusterWait() *cobra.Command {
	var limit time.Duration
	command := &cobra.Command{
		Use:   "wait",
		Short: "Wait until it is safe to stop another node",
		Long: "Wait until every controller is in reach and every replica is in sync. Run it between\n" +
			"the steps of a rolling restart, against a node that stays up.",
		Example: "  klamm cluster wait --for 5m",
	}
	command.Flags().DurationVar(&limit, "for", time.Hour, "fail after this `DURATION`")
	return define(command, connected(func(s *session) error {
		deadline, reported := time.Now().Add(limit), ""
		err := tools.Poll(s.ctx, func() (bool, error) {
			reason, err := tools.Unsettled(s.ctx, s.kafka)
			if err != nil && !tools.Denied(err) { // Nodes come and go during a restart.
				reason, err = err.Error(), context.Cause(s.ctx)
			}
			switch {
			case reason == "" || err != nil:
				return true, err
			case time.Now().After(deadline):
				return true, Unreachable(fmt.Errorf("gave up after %v; %s", limit, reason))
			case reason != reported:
				s.note("Waiting; %s.", reason)
				reported = reason
			}
			return false, nil
		})
		if err != nil {
			return err
		}
		return s.result(map[string]any{"settled": true}, func() { s.line("Every controller is in reach, and every replica is in sync.") })
	}))
}
