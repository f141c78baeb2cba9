package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/storage"
)

func (s *logSelection) rebuildMetadata(output io.Writer, dirs []string, lost []int32, confirmed bool) error {
	return s.withMetadata(dirs, func(offline *storage.Offline, stored *quorum.Stored) error {
		printMetadataProblem(output, stored)
		files := control.NodeFiles{Folders: offline.Stored(), Lost: lost}
		files.ShapeInternal = func(topic string) (control.TopicShape, error) { return internaltopics.Recover(offline, topic) }
		files.NodeID, files.ClusterID = offline.Identity()
		plan, err := control.PlanRebuild(stored, files)
		if err != nil {
			return err
		}
		if printRebuild(output, plan, stored.Voters()); !confirmed {
			return errNotConfirmed
		}
		if err := plan.Write(); err != nil {
			return fmt.Errorf("cannot rebuild the metadata: %w", err)
		}
		fmt.Fprintln(output, "metadata: rebuilt")
		return nil
	})
}

func printRebuild(output io.Writer, plan *control.Rebuild, voters int) {
	fmt.Fprintf(output, "metadata: a rebuild goes on from entry %d, which has %s\n",
		plan.Index, tools.Plural(plan.Topics, "topic"))
	fmt.Fprintln(output, "metadata: later changes to topics, settings, ACLs, users and quotas are lost")
	hasUsersTopic := false
	for _, name := range slices.Sorted(maps.Keys(plan.Adopted)) {
		hasUsersTopic = hasUsersTopic || !protocol.IsInternalTopic(name)
		fmt.Fprintf(output, "%s: restored from its folders, with %s\n",
			name, tools.Plural(plan.Adopted[name], "partition"))
	}
	if hasUsersTopic {
		fmt.Fprintln(output, "metadata: a restored topic may have had more partitions, "+
			"and keeps its records until you set its retention")
	}
	for _, name := range plan.Unknown {
		fmt.Fprintf(output, "%s: not restored; its folders are kept\n", name)
	}
	printLosses(output, plan.Empty, "no folder here, so it starts empty; any records that other nodes had are lost")
	printLosses(output, plan.Behind, "the replicas that are left were out of sync, so the newest records may be lost")
	printLosses(output, plan.Gone, "every replica is lost, so it has no leader until you run klamm accept-loss")
	if len(plan.Others) > 0 {
		fmt.Fprintf(output, "metadata: partitions wait for the logs of broker %s; "+
			"name with --lost each that has lost its disk\n", tools.FormatNumbers(plan.Others))
	}
	if voters != 1 {
		fmt.Fprintln(output, "metadata: this node becomes the only voter; stop all other nodes first, and rebuild no other")
	}
}

// printLosses says what becomes of some partitions of each topic.
func printLosses(output io.Writer, partitions map[string][]int32, fate string) {
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		fmt.Fprintf(output, "%s: partition %s: %s\n", name, tools.FormatNumbers(partitions[name]), fate)
	}
}
