// Package imported is Klamm's extension of Produce for batches that keep their offsets,
// which klamm import and klamm restore send. replica/import.go explains what a leader does with them.
//
// It is not offered to other programs.
package imported

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// Setting is the topic setting that names where a topic is being imported from.
const Setting = "klamm.import.source"

// LeaseSetting is where an import notes until when a compacted topic's source keeps all that its copy lacks.
const LeaseSetting = "klamm.import.lease"

// tag is a tagged field of Produce. Kafka numbers its own from zero. On the request it holds
// the version, and on each partition a Step. The response has it too, to show that it was
// understood, and gives each log's end as the base offset.
const (
	tag     = 10_100
	version = 1
)

// Step says what to do to one partition. The zero value, with a Source, only asks for the log's end.
type Step struct {
	// Source must be the value of the topic's Setting.
	Source string
	// The batches are all that the source has from From up to Until.
	From, Until int64
	// Start is the source's log start.
	Start int64
	// AbortsOpen ends the transactions that are still open afterwards.
	AbortsOpen bool
}

func (s *Step) fields(c *codec.Codec) {
	codec.String(c, &s.Source)
	codec.Int64(c, &s.From)
	codec.Int64(c, &s.Until)
	codec.Int64(c, &s.Start)
	codec.Bool(c, &s.AbortsOpen)
}

// Tags returns the step as a partition's tagged fields.
func (s Step) Tags() (tags kmsg.Tags) {
	tags.Set(tag, codec.Control.Append(nil, s.fields))
	return tags
}

// ReadStep takes a step from the tagged fields of a request and of one of its partitions.
func ReadStep(request, partition *kmsg.Tags) (s Step, err error) {
	if sent := find(request); len(sent) != 1 || sent[0] != version {
		return s, protocol.Errorf(kerr.UnsupportedVersion, "the import comes from a newer release of Klamm")
	}
	if codec.Control.Read(find(partition), s.fields) != nil || s.From < 0 || s.Until < s.From || s.Start < 0 {
		return s, protocol.Errorf(kerr.InvalidRequest, "the partition's import step is missing or malformed")
	}
	return s, nil
}

// Mark returns the tagged fields of an import's request or response.
func Mark() (tags kmsg.Tags) {
	tags.Set(tag, []byte{version})
	return tags
}

// IsMarked reports whether a request or response belongs to an import.
func IsMarked(tags *kmsg.Tags) bool { return tags.Len() > 0 && find(tags) != nil }

func find(tags *kmsg.Tags) (value []byte) {
	tags.Each(func(found uint32, data []byte) {
		if found == tag {
			value = data
		}
	})
	return value
}
