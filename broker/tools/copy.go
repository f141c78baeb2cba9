package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol/partitioner"
)

// CopyRequest describes a copy. What Target leaves unset is taken from Source.
type CopyRequest struct {
	Source string
	Target NewTopic
	// Partitioner defaults to the one that accounts best for where Source's keys are,
	// so that its producers can carry on in Target.
	Partitioner partitioner.Partitioner
	// Wait is how long Source may go on being written after the first pass, or hold an open transaction.
	Wait time.Duration
	// Progress is as in Range, for each pass.
	Progress func(done, total int64)
}

// Copied is the outcome of a copy.
type Copied struct {
	Source      string                  `json:"source"`
	Target      string                  `json:"target"`
	Partitions  int32                   `json:"partitions"`
	Partitioner partitioner.Partitioner `json:"partitioner"`
	// PartitionerGuessed is true if none was asked for, and Source's keys did not show which its producers use.
	PartitionerGuessed bool  `json:"partitioner_guessed"`
	Records            int64 `json:"records"`
	// Remaining counts the offsets that were not copied. It is 0 unless the copy has failed.
	Remaining int64 `json:"remaining"`
}

// Copy creates a topic and fills it with another's committed records, keeping each
// key's order, and every header, timestamp and tombstone. Keyless records keep the
// order of their partition. It succeeds only if it has found nothing left to copy.
func Copy(ctx context.Context, client *kgo.Client, request CopyRequest) (Copied, error) {
	source, err := DescribeTopic(ctx, client, request.Source)
	if err != nil {
		return Copied{}, err
	}
	if source.Settings == nil {
		return Copied{}, fmt.Errorf("settings of topic %q: %w", source.Name, kerr.TopicAuthorizationFailed)
	}
	sample, err := SampleKeys(ctx, client, source, DefaultSample/10)
	if err != nil {
		return Copied{}, err
	}
	target := request.target(source)
	likeliest, isGuess := sample.Partitioner(int32(len(source.Partitions)))
	copied := Copied{
		Source: source.Name, Target: target.Name, Partitions: target.Partitions,
		Partitioner: cmp.Or(request.Partitioner, likeliest), PartitionerGuessed: isGuess && request.Partitioner == "" && target.Partitions > 1,
	}
	restore := admitOldTimestamps(target.Settings, source.Settings)
	if _, err := CreateTopic(ctx, client, target); err != nil {
		return copied, err
	}
	if err = copied.fill(ctx, client, request); err == nil && len(restore.Set)+len(restore.Unset) > 0 {
		restore.Of = TopicResource(target.Name)
		_, err = AlterSettings(ctx, client, restore)
	}
	if err != nil {
		return copied, fmt.Errorf("topic %q is incomplete, so delete it before trying again: %w", target.Name, err)
	}
	return copied, nil
}

func (r CopyRequest) target(source Topic) NewTopic {
	target := NewTopic{
		Name: r.Target.Name, Settings: map[string]string{},
		Partitions: cmp.Or(r.Target.Partitions, int32(len(source.Partitions))), Replicas: cmp.Or(r.Target.Replicas, int16(source.Replicas)),
	}
	for _, s := range source.Settings {
		// Replication throttles name the source's partitions.
		if !s.Default && !strings.HasSuffix(s.Name, ".replication.throttled.replicas") {
			target.Settings[s.Name] = s.Value
		}
	}
	maps.Copy(target.Settings, r.Target.Settings)
	return target
}

// admitOldTimestamps lifts the settings that would replace or refuse the records'
// timestamps, and returns the changes that put them back.
func admitOldTimestamps(settings map[string]string, inherited []Setting) SettingsRequest {
	restore := SettingsRequest{Set: map[string]string{}}
	for name, lifted := range map[string]string{"message.timestamp.type": "CreateTime", "message.timestamp.before.max.ms": strconv.FormatInt(math.MaxInt64, 10)} {
		value, own := settings[name]
		if cmp.Or(value, SettingValue(inherited, name), lifted) == lifted {
			continue
		}
		if settings[name] = lifted; own {
			restore.Set[name] = value
		} else {
			restore.Unset = append(restore.Unset, name)
		}
	}
	return restore
}
