package client

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/balance"
)

// retirement is the JSON result of cluster retire.
type retirement struct {
	Node  tools.NodeRoles      `json:"node"`
	Moves []tools.Reassignment `json:"moves"`
	// LeftToDo is what no client can do.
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
		Long: "Move a node's replicas to the other brokers, wait until you have stopped it, and remove\n" +
			"its registration. It may be down already. A controller must then still be taken out of\n" +
			"the other nodes' settings, and the command says so. If you interrupt it, run it again.",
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
			}
		})
	})
}

func (r *retirement) carryOut(s *session, m *mover) error {
	id := r.Node.ID
	if r.Node.IsVoter && len(r.Node.Voters) <= 2 {
		return fmt.Errorf("without controller %d the others would not be a majority, so they could not drop it; add a voter first", id)
	}
	if r.Node.IsVoter {
		r.LeftToDo = fmt.Sprintf("node %d is still a voter. With it stopped, take it out of controller.quorum.voters on the "+
			"other nodes, and restart those one at a time.", id)
		if len(r.Node.Voters) <= 4 {
			r.LeftToDo += " Without it, the restart of a voter leaves no majority until that one is back."
		}
	}
	if !r.Node.IsBroker {
		return nil
	}
	if err := r.drain(s, m); err != nil || m.care.dryRun {
		return err
	}
	if len(r.Moves) == 0 && !m.care.yes {
		if err := s.confirm("Broker %d holds nothing. Unregister it?", id); err != nil {
			return err
		}
	}
	if err := awaitStop(s, id); err != nil {
		return err
	}
	m.care.yes = true // Topics that were created meanwhile may have replicas on it.
	if err := r.drain(s, m); err != nil {
		return err
	}
	return tools.UnregisterBroker(s.ctx, s.kafka, id)
}

func (r *retirement) drain(s *session, m *mover) error {
	if err := m.resume(s); err != nil {
		return err
	}
	plan, err := m.run(s, tools.RebalanceRequest{Goal: balance.Least, Drain: []int32{r.Node.ID}})
	r.Moves = append(r.Moves, plan.Moves...)
	return err
}

// awaitStop is needed because a broker that runs would register again.
func awaitStop(s *session, id int32) error {
	isAsked := false
	return tools.Poll(s.ctx, func() (bool, error) {
		isServing, err := tools.IsServing(s.ctx, s.kafka, id)
		if isServing && !isAsked {
			s.note("Broker %d is empty. Stop it now; this waits for that.", id)
			isAsked = true
		}
		return !isServing, err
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
