package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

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
