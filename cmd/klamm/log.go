package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

func newLogCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "log",
		Short: "Check and repair the files of a stopped node",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	command.AddCommand(newLogVerifyCommand(), newLogRepairCommand())
	return command
}

// logSelection is the partitions that a log command works on.
type logSelection struct {
	partitions  []string
	metadataDir string
	// mayWrite is false for a command that only looks. A crash's journal is then replayed in memory.
	mayWrite bool
}

func (s *logSelection) open(dirs []string) (*storage.Offline, error) {
	if s.mayWrite {
		return storage.OpenOffline(vfs.OS(), dirs)
	}
	return storage.OpenOffline(vfs.Overlay(vfs.OS()), dirs)
}

func (s *logSelection) define(command *cobra.Command) {
	command.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name the node's data directories; see %s --help", cmd.CommandPath())
		}
		return nil
	}
	command.Flags().StringArrayVar(&s.partitions, "partition", nil, "only this `TOPIC-NUMBER`; repeatable")
	command.Flags().StringVar(&s.metadataDir, "metadata-dir", "", "the `DIR` of metadata.log.dir, if it is not a data directory")
}

// each verifies the partitions one at a time, with the directories locked.
func (s *logSelection) each(dirs []string, visit func(*storage.Offline, *storage.Report) error) error {
	offline, err := s.open(dirs)
	if err != nil {
		return err
	}
	defer offline.Close()
	var names []string
	for _, tp := range offline.Partitions() {
		names = append(names, tp.String())
	}
	for _, name := range s.partitions {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no partition %q has files here", name)
		}
	}
	for _, tp := range offline.Partitions() {
		if len(s.partitions) > 0 && !slices.Contains(s.partitions, tp.String()) {
			continue
		}
		report, err := offline.Verify(tp)
		if err == nil {
			err = visit(offline, report)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newLogVerifyCommand() *cobra.Command {
	var selection logSelection
	command := &cobra.Command{
		Use:   "verify DIR...",
		Short: "Read every batch and index, and report damage",
		Long: "Read the metadata log and every batch and index in a stopped node's data directories,\n" +
			"with the records in the journal that a crash has left. Nothing is changed.\n" +
			"The exit status is 1 if the metadata or a partition is damaged.",
		Example: "  klamm log verify klamm-data\n  klamm log verify /disk1/klamm /disk2/klamm --partition orders-3",
		RunE: func(cmd *cobra.Command, dirs []string) error {
			var checked, damaged int
			var records, bytes int64
			isMetadataDamaged, err := selection.verifyMetadata(cmd.OutOrStdout(), dirs)
			if err != nil {
				return err
			}
			err = selection.each(dirs, func(_ *storage.Offline, report *storage.Report) error {
				printFindings(cmd.OutOrStdout(), report)
				checked, records, bytes = checked+1, records+report.Records, bytes+report.Bytes
				if len(report.Damage) > 0 {
					damaged++
				}
				return nil
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Partitions: %d, damaged: %d. Intact records: %d, in %d bytes.\n", checked, damaged, records, bytes)
			if damaged > 0 || isMetadataDamaged {
				return errors.New("damage was found; klamm log repair shows what a repair would drop")
			}
			return nil
		},
	}
	selection.define(command)
	return command
}

func printFindings(output io.Writer, report *storage.Report) {
	for _, notice := range report.Notices {
		fmt.Fprintf(output, "%v: harmless: %s\n", report.Partition, notice)
	}
	for _, damage := range report.Damage {
		fmt.Fprintf(output, "%v: %v\n", report.Partition, damage)
	}
}
