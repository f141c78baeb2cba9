package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

func newLogRepairCommand() *cobra.Command {
	var selection logSelection
	var transactions outcomes
	var truncate, rebuild, confirmed bool
	var lost []int32
	command := &cobra.Command{
		Use:   "repair DIR...",
		Short: "Bring damaged partitions and metadata back into service",
		Long: "Show what a repair of a stopped node's data directories would drop, and with --yes, do it.\n" +
			"Dropped bytes are kept in the partition's directory, in files named *.dropped.\n\n" +
			"A repair drops only the damaged batches, and keeps the outcome of each transaction.\n" +
			"If another replica is healthy, this one fetches what was dropped once its node runs, and nothing is lost.",
		Example: "  klamm log repair klamm-data\n  klamm log repair klamm-data --partition orders-3 --yes",
		RunE: func(cmd *cobra.Command, dirs []string) error {
			mode, output, damaged := storage.KeepIntact, cmd.OutOrStdout(), 0
			if len(lost) > 0 && !rebuild {
				return errors.New("--lost needs --rebuild-metadata")
			}
			if truncate {
				mode = storage.TruncateAtDamage
			}
			if selection.mayWrite = confirmed; confirmed {
				if err := repairJournals(output, dirs); err != nil {
					return err
				}
			}
			if err := transactions.check(&selection, dirs); err != nil {
				return err
			}
			if rebuild {
				return selection.rebuildMetadata(output, dirs, lost, confirmed)
			}
			isMetadataDamaged, remedy, err := selection.repairMetadata(output, dirs, confirmed)
			if err != nil {
				return err
			}
			err = selection.each(dirs, func(offline *storage.Offline, report *storage.Report) error {
				if len(report.Damage) == 0 {
					return nil
				}
				damaged++
				printFindings(output, report)
				printDrops(output, report, mode)
				if err := transactions.decide(output, offline, report); err != nil || !confirmed {
					return err
				}
				err := offline.Repair(report, mode)
				if err == nil {
					fmt.Fprintf(output, "%v: repaired\n", report.Partition)
				}
				return err
			})
			switch {
			case err != nil || remedy != nil:
				return cmp.Or(err, remedy)
			case damaged == 0 && !isMetadataDamaged:
				fmt.Fprintln(output, "Nothing needs repair.")
			case !confirmed:
				return errNotConfirmed
			}
			return nil
		},
	}
	selection.define(command)
	command.Flags().BoolVar(&truncate, "truncate", false, "drop everything from the first damage on")
	command.Flags().StringArrayVar(&transactions.committed, "commit", nil,
		"commit the undecided records that start at `TOPIC-NUMBER:OFFSET`; repeatable")
	command.Flags().BoolVar(&rebuild, "rebuild-metadata", false,
		"only rebuild the metadata log from what is left of it, when no controller has the right one")
	command.Flags().Int32SliceVar(&lost, "lost", nil, "with --rebuild-metadata, the `IDS` of the brokers whose disks are gone, such as 2,3")
	command.MarkFlagsMutuallyExclusive("rebuild-metadata", "partition")
	command.Flags().BoolVar(&confirmed, "yes", false, "make the changes")
	return command
}

func printDrops(output io.Writer, report *storage.Report, mode storage.RepairMode) {
	dropsAny := false
	for _, loss := range report.Drops(mode) {
		if loss.To > loss.From {
			dropsAny = true
			fmt.Fprintf(output, "%v: repair drops offsets %d to %d\n", report.Partition, loss.From, loss.To-1)
		}
	}
	if !dropsAny {
		fmt.Fprintf(output, "%v: repair drops no records\n", report.Partition)
	}
}

func repairJournals(output io.Writer, dirs []string) error {
	found, err := storage.RepairJournals(vfs.OS(), dirs)
	for _, damage := range found {
		fmt.Fprintf(output, "journal: %v\njournal: restored the records that are intact, and kept a copy as *.dropped\n", damage)
	}
	return err
}
