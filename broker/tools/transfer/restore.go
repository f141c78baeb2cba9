package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol"
)

// RestoreOptions adjust a restore.
type RestoreOptions struct {
	// Filter chooses from the backup. Its Since is not used.
	Filter
	// Replicas, unless zero, replaces each topic's own count.
	Replicas int16
	// KeepsForever turns retention by age off, so that a test fixture does not expire.
	KeepsForever bool
	Progress     func(Progress)
}

// File is a backup that has been read through and found whole.
type File struct {
	data     *io.SectionReader
	contents *contents
	checksum uint32
	close    func() error
}

// OpenFile checks all of a backup. The caller closes the result.
func OpenFile(ctx context.Context, path string) (*File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	var f *File
	if err == nil {
		f, err = checkFile(ctx, io.NewSectionReader(opened, 0, info.Size()))
	}
	if err != nil {
		_ = opened.Close() // nothing was written
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.close = opened.Close
	return f, nil
}

func checkFile(ctx context.Context, data *io.SectionReader) (f *File, err error) {
	f = &File{data: data}
	f.contents, f.checksum, err = readFile(data, func(chunk) error { return ctx.Err() })
	return f, err
}

// Close releases the file.
func (f *File) Close() error { return f.close() }

// Report says what the backup holds. Its bytes are the file's.
func (f *File) Report() Report { return f.contents.report(f.data.Size(), nil) }

// Restore fills a Klamm from a backup. After an interruption, it goes on where it stopped.
func Restore(ctx context.Context, f *File, into *kgo.Client, options RestoreOptions) (Report, error) {
	all, err := f.contents.choose(options)
	if err != nil {
		return Report{}, err
	}
	t := newTarget(into, fmt.Sprintf("backup:%d-%08x", all.Taken.UnixMilli(), f.checksum), options.Replicas)
	if report, err := t.completeClosing(ctx, all.Topics); report != nil || err != nil {
		return *cmp.Or(report, &Report{}), err
	}
	ends, err := t.open(ctx, all.Topics)
	if err != nil {
		return Report{}, err
	}
	bytes, err := f.copyInto(ctx, t, all.Topics, ends, options.Progress)
	if err == nil {
		err = t.finish(ctx, all)
	}
	return all.report(bytes, t.notes), err
}

// choose returns the part of the contents that the options ask for.
func (c contents) choose(options RestoreOptions) (*contents, error) {
	isWanted, isExcluded := matcher(options.Topics, true), matcher(options.Excluded, false)
	c.Topics = slices.DeleteFunc(slices.Clone(c.Topics), func(t topic) bool { return !isWanted(t.Name) || isExcluded(t.Name) })
	names := topicNames(c.Topics)
	if err := checkPatterns(options.Topics, names); err != nil {
		return nil, err
	}
	groups, isWantedGroup := c.Groups, matcher(options.Groups, true)
	c.Groups, c.Notes = nil, slices.Clone(c.Notes)
	for _, g := range groups {
		g.Offsets = slices.DeleteFunc(slices.Clone(g.Offsets), func(o groupOffset) bool {
			return !isWanted(o.Topic) || isExcluded(o.Topic)
		})
		if len(g.Offsets) > 0 && isWantedGroup(g.Name) {
			c.Groups = append(c.Groups, g)
		}
	}
	if options.SkipsAccess {
		c.ACLs, c.Quotas = nil, nil
	}
	c.stopExpiry(options.KeepsForever)
	return &c, nil
}

// stopExpiry turns retention by age off where it would delete all that is restored at once, or everywhere.
func (c *contents) stopExpiry(everywhere bool) {
	var expired []string
	for i, t := range c.Topics {
		retentionMs, err := strconv.ParseInt(t.effective(retentionSetting), 10, 64)
		isExpired := err == nil && retentionMs >= 0 && time.Since(c.Taken).Milliseconds() > retentionMs &&
			t.effective("cleanup.policy") != "compact"
		if isExpired || everywhere {
			c.Topics[i].Settings = map[string]string{}
			maps.Copy(c.Topics[i].Settings, t.Settings)
			c.Topics[i].Settings[retentionSetting] = "-1"
			expired = append(expired, t.Name)
		}
	}
	if len(expired) > 0 && !everywhere {
		c.Notes.add("The backup is older than the retention of %s, which would delete all their records at once. "+
			"So they have retention.ms=-1, until you change it.", some(expired))
	}
}

// copyInto sends the chunks that the target lacks. Reading the next ones overlaps the sending.
func (f *File) copyInto(
	ctx context.Context, t *target, topics []topic, ends offsets, progress func(Progress),
) (bytes int64, err error) {
	ids := map[string]string{}
	for _, topic := range topics {
		ids[topic.Name] = topic.ID
	}
	var gathered []chunk
	var size, readBytes int
	partitions, sent := map[protocol.TopicPartition]bool{}, make(chan error, 1)
	sent <- nil
	flush := func(chunks []chunk) error {
		if err := <-sent; err != nil {
			sent <- err
			return err
		}
		go func() { sent <- t.write(ctx, chunks) }()
		gathered, size = nil, 0
		clear(partitions)
		return nil
	}
	_, checksum, err := readFile(f.data, func(c chunk) error {
		if readBytes += len(c.batches); progress != nil {
			progress(Progress{int64(readBytes), f.data.Size()})
		}
		if ids[c.Topic] != c.topicID {
			return ctx.Err()
		}
		if c.until <= ends[c.TopicPartition] {
			c.batches = nil // only its log start may be missing
		}
		if partitions[c.TopicPartition] || size+len(c.batches) > fetchBytes {
			if err := flush(gathered); err != nil {
				return err
			}
		}
		gathered, partitions[c.TopicPartition] = append(gathered, c), true
		size, bytes = size+len(c.batches), bytes+int64(len(c.batches))
		return nil
	})
	if err == nil && checksum != f.checksum {
		err = fmt.Errorf("%w: it has changed since it was checked", ErrDamaged)
	}
	if err == nil {
		err = flush(gathered)
	}
	return bytes, cmp.Or(<-sent, err)
}
