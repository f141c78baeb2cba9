package client

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

// standing is the JSON result of cluster promote and cluster demote.
type standing struct {
	// Controller is as it was before.
	Controller tools.Controller `json:"controller"`
	Changed    bool             `json:"changed"`
	DryRun     bool             `json:"dry_run"`
}

func clusterPromote() *cobra.Command {
	var address string
	var dryRun bool
	command := &cobra.Command{
		Use:        "promote ID",
		SuggestFor: []string{"add", "add-controller", "join"},
		Short:      "Make a running controller a voter",
		Long: "Make a running controller a voter, once it has caught up with the metadata. From then on,\n" +
			"controller.quorum.voters no longer changes the voters.",
		Example: "  klamm cluster promote 4",
	}
	command.Flags().StringVar(&address, "address", "", "the others reach it at `HOST:PORT` (default what it advertises)")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would happen")
	return define(command, withController(func(s *session, c tools.Controller) error {
		if c.Address = cmp.Or(address, c.Address); c.Address == "" && !c.IsVoter {
			return fmt.Errorf("the cluster has no controller address for node %d; if it is a controller, give --address", c.ID)
		}
		if !c.IsVoter && !dryRun {
			if err := tools.AddVoter(s.ctx, s.kafka, c); err != nil {
				return err
			}
		}
		return s.result(standing{c, !c.IsVoter, dryRun}, func() {
			if c.IsVoter {
				s.line("Controller %d is a voter already.", c.ID)
			} else {
				s.outcome(dryRun, "Controller %d is a voter, at %s.", c.ID, c.Address)
			}
		})
	}))
}

func clusterDemote() *cobra.Command {
	var care caution
	command := &cobra.Command{
		Use:        "demote ID",
		SuggestFor: []string{"remove-controller"},
		Short:      "Take a controller's vote, and leave it running",
		Long: "Take a controller's vote. It goes on following the metadata, and a broker keeps its replicas.\n" +
			"From then on, controller.quorum.voters no longer changes the voters.",
		Example: "  klamm cluster demote 4",
	}
	care.define(command)
	return define(command, withController(func(s *session, c tools.Controller) error {
		if c.IsVoter {
			remove := func() error { return tools.RemoveVoter(s.ctx, s.kafka, c) }
			if err := care.act(s, fmt.Sprintf("Take the vote of controller %d?", c.ID), remove); err != nil {
				return err
			}
		}
		return s.result(standing{c, c.IsVoter, care.dryRun}, func() {
			s.outcome(care.dryRun && c.IsVoter, "Node %d has no vote.", c.ID)
		})
	}))
}

// withController looks up the controller that the argument names.
func withController(run func(*session, tools.Controller) error) func(*session) error {
	return func(s *session) error {
		id, err := parseNodeID(s.args[0])
		if err != nil {
			return Usage(s.cmd, "%v", err)
		}
		if err := s.connect(); err != nil {
			return err
		}
		c, err := tools.DescribeController(s.ctx, s.kafka, id)
		if err != nil {
			return err
		}
		return run(s, c)
	}
}
