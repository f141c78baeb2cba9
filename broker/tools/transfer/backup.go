package transfer

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// BackupOptions adjust a backup.
type BackupOptions struct {
	Filter
	Progress func(Progress)
}

// Backup writes a backup of any Kafka-compatible cluster, which may be in use.
func Backup(ctx context.Context, source *kgo.Client, out io.Writer, options BackupOptions) (Report, error) {
	return backup(ctx, source, out, options, quietPatience)
}

func backup(
	ctx context.Context, source *kgo.Client, out io.Writer, options BackupOptions, patience time.Duration,
) (Report, error) {
	file := newFileWriter(out)
	c := newCopier(source, options.Filter, file, options.Progress)
	if err := c.begin(ctx); err != nil {
		return Report{}, err
	}
	all, err := c.snapshot(ctx, patience)
	if err != nil {
		return Report{}, err
	}
	return all.report(c.bytes, nil), file.finish(all)
}

// maxCuts bounds how often a cut is given up because the source deleted records just before it.
const maxCuts = 3

func (c *copier) snapshot(ctx context.Context, patience time.Duration) (*contents, error) {
	for cuts := 1; ; cuts++ {
		if err := c.catchUp(ctx); err != nil {
			return nil, err
		}
		k, err := c.newCutter(ctx)
		if err != nil {
			return nil, err
		}
		at, err := k.quietCut(ctx, patience)
		if errors.Is(err, errNeverQuiet) {
			c.notes.add("The source never stopped committing. Each transaction is whole, but the groups' offsets " +
				"are a moment older than the records, so an application may repeat that much after a restore.")
			at, err = k.cutByProducer(ctx)
		}
		if err != nil {
			return nil, err
		}
		c.wasOvertaken = false
		all, err := c.finishAt(ctx, at)
		if err != nil || !c.wasOvertaken {
			return all, err
		}
		if at.others != nil || cuts == maxCuts { // a commit that was copied as an abort cannot be taken back
			all.Notes.add("The source deleted some of its newest records before they could be read.")
			return all, nil
		}
	}
}
