package client

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/transfer"
	"github.com/klamm-io/klamm/storage/vfs"
)

func filterFlags(command *cobra.Command, filter *transfer.Filter) {
	patterns := func(target *[]string, name, help string) {
		command.Flags().Func(name, help, func(text string) error {
			*target = append(*target, text)
			return notEmpty(text)
		})
	}
	patterns(&filter.Topics, "topic", "only the topics that match `PATTERN`, in which * is any text; repeatable")
	patterns(&filter.Excluded, "exclude", "leave out the topics that match `PATTERN`; repeatable")
	patterns(&filter.Groups, "group", "only the offsets of the groups that match `PATTERN`; repeatable")
	command.Flags().BoolVar(&filter.SkipsAccess, "skip-access", false, "leave out ACLs and quotas")
}

func sinceFlag(command *cobra.Command, target *time.Time) {
	command.Flags().Func("since", "leave out the records before `TIME`, such as 1h or 2026-03-01T12:00", func(text string) error {
		position, err := tools.ParsePosition(text, time.Now())
		since, isTime := position.Time()
		if *target = since; err != nil || !isTime {
			return errors.New("give an age such as 15m or 7d, or a time such as 2026-03-01T12:00")
		}
		return nil
	})
}

func transferReplicasFlag(command *cobra.Command, target *int16) {
	countFlag(command, target, "replicas", "keep `N` replicas of each partition (default: as in the source, or one on each broker)")
}

func (s *session) transferProgress(label string) func(transfer.Progress) {
	var total int64
	return func(p transfer.Progress) {
		if p.Total != total { // a new pass
			total = p.Total
			s.clearProgress()
		}
		s.progress(label, p.Done, p.Total)
	}
}

// transferred prints the outcome of an import, a backup or a restore.
func (s *session) transferred(verb string, r transfer.Report, err error) error {
	if errors.Is(err, transfer.ErrNoTopic) {
		return NotFound(err)
	} else if err != nil {
		return err
	}
	return s.result(r, func() {
		s.line("%s %s (%s, %s), the offsets of %s, %s and %s.", verb,
			tools.Plural(r.Topics, "topic"), tools.Plural(r.Partitions, "partition"), tools.FormatBytes(r.Bytes),
			tools.Plural(r.Groups, "group"), tools.Plural(r.ACLs, "ACL"), tools.Plural(r.Quotas, "quota"))
		for _, note := range r.Notes {
			s.paragraph("Note: ", note)
		}
	})
}

func backup() *cobra.Command {
	var options transfer.BackupOptions
	command := &cobra.Command{
		Use:        "backup FILE",
		SuggestFor: []string{"dump", "export", "snapshot"},
		Short:      "Save topics, group offsets, ACLs and quotas to a file, with every offset kept",
		Long: "Save a cluster, which may be in use, to FILE. No transaction is half there, and no\n" +
			"group's offset lies past its log. FILE is replaced only once the backup is complete.",
		Example: "  klamm backup all.klamm\n  klamm backup slice.klamm --topic 'orders*' --since 1h",
	}
	filterFlags(command, &options.Filter)
	sinceFlag(command, &options.Since)
	return define(command, connected(func(s *session) error {
		options.Progress = s.transferProgress("Saving")
		var report transfer.Report
		err := replaceFile(s.args[0], func(file *os.File) (err error) {
			report, err = transfer.Backup(s.ctx, s.kafka, file, options)
			return err
		})
		return s.transferred("Saved", report, err)
	}))
}

// replaceFile gives a file its name only once it is whole and synced. Only its owner may read it.
func replaceFile(path string, fill func(*os.File) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return vfs.OS().SyncDir(filepath.Dir(path))
}

func restore() *cobra.Command {
	var options transfer.RestoreOptions
	var checksOnly bool
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a Klamm from a backup, with every offset kept",
		Long: "Check all of FILE, and then fill a running Klamm from it. A topic that has records is\n" +
			"never overwritten. After an interruption, run it again, and it goes on where it stopped.",
		Example: "  klamm restore all.klamm --check\n  klamm restore all.klamm --topic orders",
	}
	filterFlags(command, &options.Filter)
	transferReplicasFlag(command, &options.Replicas)
	command.Flags().BoolVar(&checksOnly, "check", false, "only check the file and say what it holds; needs no cluster")
	return define(command, func(s *session) error {
		if !checksOnly {
			if err := s.connect(); err != nil {
				return err
			}
		}
		file, err := transfer.OpenFile(s.ctx, s.args[0])
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // it is only read
		if checksOnly {
			return s.transferred("The backup is whole. It holds", file.Report(), nil)
		}
		options.Progress = s.transferProgress("Restoring")
		report, err := transfer.Restore(s.ctx, file, s.kafka, options)
		return s.transferred("Restored", report, err)
	})
}
