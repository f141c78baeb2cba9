package client

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

// mover plans, shows and carries out moves of replicas. It keeps no state of its own: whatever an
// interrupted run leaves to do, the next one finds in the cluster.
type mover struct {
	care           *caution
	bytesPerSecond int64 // 0 for no throttle
}

// defaultThrottle leaves a fast network and disk most of their time for clients.
const defaultThrottle = 100 << 20

// movesShown keeps the plan of a large cluster on one screen.
const movesShown = 20

func (m *mover) define(command *cobra.Command, care *caution) {
	m.care, m.bytesPerSecond = care, defaultThrottle
	help := "let each broker copy at most `SIZE` a second, or none (default 100MiB)"
	command.Flags().Func("throttle", help, func(text string) error {
		if m.bytesPerSecond = 0; text == "none" {
			return nil
		}
		number, _ := tools.ParseSetting("leader.replication.throttled.rate", text) // An error leaves no number.
		var err error
		if m.bytesPerSecond, err = strconv.ParseInt(number, 10, 64); err != nil || m.bytesPerSecond < 1 {
			return errors.New("give a size such as 50MiB, or none")
		}
		return nil
	})
}

func (m *mover) run(s *session, request tools.RebalanceRequest) (*tools.Rebalance, error) {
	plan, err := tools.PlanRebalance(s.ctx, s.kafka, request)
	if err != nil || len(plan.Moves) == 0 {
		return &plan, err
	}
	if !s.json {
		printPlan(s.output, plan, m.care.dryRun)
	}
	return &plan, m.care.act(s, "Change "+tools.Plural(len(plan.Moves), "partition")+"?", func() error {
		if err := m.throttle(s, plan.Moves); err != nil {
			return err
		}
		if err := tools.StartReassignments(s.ctx, s.kafka, plan.Moves); err != nil {
			return fmt.Errorf("%w; klamm cluster rebalance --cancel ends the moves that have begun", err)
		}
		if err := m.await(s, plan.Moves); err != nil {
			return err
		}
		if err := tools.CheckArrived(s.ctx, s.kafka, plan.Moves); err != nil {
			return err
		}
		_, err := electLeaders(s, request.Topic)
		return err
	})
}

// resume finishes what an earlier run has left.
func (m *mover) resume(s *session) error {
	if m.care.dryRun {
		return nil
	}
	moving, err := tools.Reassignments(s.ctx, s.kafka)
	if err == nil && len(moving) > 0 {
		s.note("Waiting for %s under way.", tools.Plural(len(moving), "move"))
		switch {
		case !s.cmd.Flags().Changed("throttle"):
		case m.bytesPerSecond == 0:
			err = tools.Unthrottle(s.ctx, s.kafka)
		default:
			err = m.throttle(s, moving)
		}
	}
	if err != nil {
		return err
	}
	return m.await(s, moving)
}

func (m *mover) throttle(s *session, moves []tools.Reassignment) error {
	if m.bytesPerSecond == 0 || !tools.AnyCopies(moves) {
		return nil
	}
	isRateSet, err := tools.Throttle(s.ctx, s.kafka, moves, m.bytesPerSecond)
	if err != nil {
		return fmt.Errorf("%w; --throttle none goes without", err)
	}
	if !isRateSet {
		s.note("A topic is throttled for good, so the brokers keep their own rates and --throttle is not used.")
	}
	return nil
}

// await removes the throttle once the moves are over.
func (m *mover) await(s *session, moves []tools.Reassignment) error {
	var total int64
	for _, move := range moves {
		total += max(0, move.Bytes)
	}
	err := tools.AwaitReassignments(s.ctx, s.kafka, func(left []tools.Reassignment) {
		done := total
		for _, move := range left {
			done -= max(0, move.Bytes-move.CopiedBytes)
		}
		s.progress(tools.Plural(len(left), "move")+" left", max(0, done), total+1)
	})
	if err != nil {
		s.note("The moves go on. klamm cluster rebalance waits for them and removes their throttle, and --cancel ends them.")
		return err
	}
	return tools.Unthrottle(s.ctx, s.kafka)
}

func electLeaders(s *session, topic string) (tools.Election, error) {
	election, err := tools.ElectPreferredLeaders(s.ctx, s.kafka, topic)
	if election.Unavailable > 0 {
		s.note("The first replica of %s is down or behind, and does not lead yet.", tools.Plural(election.Unavailable, "partition"))
	}
	return election, err
}

func printPlan(o *output, plan tools.Rebalance, isWhole bool) {
	var moves, brokers [][]any
	for _, m := range plan.Moves {
		moves = append(moves, []any{m.Topic, m.Partition, tools.FormatNumbers(m.From), tools.FormatNumbers(m.To), tools.FormatBytes(m.Bytes)})
	}
	if !isWhole {
		moves = moves[:min(len(moves), movesShown)]
	}
	o.table("TOPIC|PARTITION|FROM|TO|TO COPY", moves)
	if more := len(plan.Moves) - len(moves); more > 0 {
		o.line("There are %s more, which --dry-run shows.", tools.FormatCount(more))
	}
	for _, b := range plan.Brokers {
		brokers = append(brokers, []any{
			b.ID, b.Rack, fmt.Sprintf("%d -> %d", b.Replicas, b.NewReplicas), fmt.Sprintf("%d -> %d", b.Leaders, b.NewLeaders),
		})
	}
	o.line("")
	o.table("BROKER|RACK|REPLICAS|LEADERS", brokers)
	o.line("")
	size := "of unknown size"
	if plan.Bytes != tools.Unknown {
		size = "with " + tools.FormatBytes(plan.Bytes)
	}
	o.line("This copies %s, %s.", tools.Plural(plan.Copies, "replica"), size)
}
