package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/replica/control"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

var errNotConfirmed = errors.New("nothing was changed; add --yes to repair")

// withMetadata reads the metadata log, with the directories locked.
func (s *logSelection) withMetadata(dirs []string, use func(*storage.Offline, *quorum.Stored) error) error {
	offline, err := s.open(dirs)
	if err != nil {
		return err
	}
	defer offline.Close()
	if s.metadataDir != "" {
		if _, err := os.Stat(s.metadataDir); err != nil {
			return err
		}
		dirs = slices.Concat([]string{filepath.Clean(s.metadataDir)}, dirs)
	}
	stored, err := quorum.Inspect(vfs.OS(), dirs)
	if err != nil {
		return err
	}
	return use(offline, stored)
}

// verifyMetadata prints what is wrong with the metadata log, unless only partitions are wanted.
func (s *logSelection) verifyMetadata(output io.Writer, dirs []string) (isDamaged bool, err error) {
	if len(s.partitions) > 0 {
		return false, nil
	}
	err = s.withMetadata(dirs, func(_ *storage.Offline, stored *quorum.Stored) error {
		isDamaged = printMetadataProblem(output, stored)
		return nil
	})
	return isDamaged, err
}

func printMetadataProblem(output io.Writer, stored *quorum.Stored) (isDamaged bool) {
	if stored.Problem != nil {
		fmt.Fprintf(output, "metadata: %s: %v\n", stored.Path, stored.Problem)
	}
	if stored.IsElsewhere {
		fmt.Fprintln(output, "metadata: not checked, as its log is elsewhere; name all of log.dirs, or give --metadata-dir")
	}
	return stored.Problem != nil
}

// repairMetadata does only what loses nothing. For the rest, remedy says what to do.
func (s *logSelection) repairMetadata(output io.Writer, dirs []string, confirmed bool) (isDamaged bool, remedy, err error) {
	if len(s.partitions) > 0 {
		return false, nil, nil
	}
	err = s.withMetadata(dirs, func(_ *storage.Offline, stored *quorum.Stored) error {
		switch isDamaged = printMetadataProblem(output, stored); {
		case !isDamaged:
		case stored.Voters() <= 1:
			remedy = errors.New("the metadata log is not repaired: put the right file back; or, if other controllers are " +
				"healthy, move it away and start the node; or see what --rebuild-metadata can save")
		case !stored.Exists || stored.IsAside:
			fmt.Fprintln(output, "metadata: the node fetches a copy from the other controllers at its next start")
		case !confirmed:
			fmt.Fprintln(output, "metadata: repair sets the file aside, and the node fetches a copy from the other controllers")
		default:
			path, err := stored.SetAside()
			if err != nil {
				return err
			}
			fmt.Fprintf(output, "metadata: set aside as %s; the node fetches a copy at its next start\n", path)
		}
		return nil
	})
	return isDamaged, remedy, err
}

func (s *logSelection) rebuildMetadata(output io.Writer, dirs []string, confirmed bool) error {
	return s.withMetadata(dirs, func(offline *storage.Offline, stored *quorum.Stored) error {
		printMetadataProblem(output, stored)
		files := control.NodeFiles{Folders: offline.Stored()}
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
	for _, name := range slices.Sorted(maps.Keys(plan.Adopted)) {
		fmt.Fprintf(output, "%s: restored from its folders, with %s\n",
			name, tools.Plural(plan.Adopted[name], "partition"))
	}
	if len(plan.Adopted) > 0 {
		fmt.Fprintln(output, "metadata: a restored topic may have had more partitions, "+
			"and keeps its records until you set its retention")
	}
	for _, name := range plan.Unknown {
		fmt.Fprintf(output, "%s: not restored; its folders are kept\n", name)
	}
	if voters != 1 {
		fmt.Fprintln(output, "metadata: this node becomes the only voter; stop all other nodes first, and rebuild no other")
	}
}
