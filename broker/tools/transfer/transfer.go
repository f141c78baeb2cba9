// Package transfer moves topics between clusters and files with every offset kept: [Import],
// [Backup] and [Restore]. It is not offered to other programs.
//
// Records travel as chunks, each a run of one partition's batches that is never opened:
//
//	any cluster ── copier ──┬──► target, a running Klamm
//	                        └──► fileWriter ··· readFile ──► target
//
// The copier (copier.go) reads up to the high watermark, aborted records and markers included, and
// ends at a cut that splits no transaction (cut.go). The target (target.go) keeps its topics closed to
// other writes until everything has arrived, and is the only place that remembers how far that has got.
package transfer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/protocol"
)

// Filter chooses what to take from a cluster. In a pattern, * stands for any text.
type Filter struct {
	// Topics and Groups are patterns. None means all.
	Topics, Groups []string
	// Excluded are patterns of topics to leave out.
	Excluded []string
	// Since, unless zero, leaves out the records before the first that is stamped at or after it.
	Since time.Time
	// SkipsAccess leaves out ACLs and quotas.
	SkipsAccess bool
}

// matcher returns whether a name fits any of the patterns, or ifNone if there are none.
func matcher(patterns []string, ifNone bool) func(string) bool {
	if len(patterns) == 0 {
		return func(string) bool { return ifNone }
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*")
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(quoted, "|") + `)$`).MatchString
}

// Progress counts the offsets of the present pass, so that the difference is the lag. A restore counts bytes.
type Progress struct{ Done, Total int64 }

// Report says what was transferred.
type Report struct {
	Topics     int `json:"topics"`
	Partitions int `json:"partitions"`
	// Bytes counts the batches that this run has copied.
	Bytes  int64 `json:"bytes"`
	Groups int   `json:"groups"`
	ACLs   int   `json:"acls"`
	Quotas int   `json:"quotas"`
	// Notes say what was left out or changed.
	Notes []string `json:"notes"`
}

// notes holds each message once. It is not safe for concurrent use.
type notes []string

func (n *notes) add(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(*n, note) {
		*n = append(*n, note)
	}
}

// contents is all that is transferred besides records. Its JSON form ends a backup file.
type contents struct {
	Cluster string    `json:"cluster"`
	Taken   time.Time `json:"taken"`
	Topics  []topic   `json:"topics"`
	Groups  []group   `json:"groups"`
	ACLs    []acl     `json:"acls"`
	Quotas  []quota   `json:"quotas"`
	Notes   notes     `json:"notes"`
}

func (c *contents) report(bytes int64, more notes) Report {
	r := Report{
		Topics: len(c.Topics), Bytes: bytes, Groups: len(c.Groups), ACLs: len(c.ACLs), Quotas: len(c.Quotas),
		Notes: append(append([]string{}, c.Notes...), more...),
	}
	for _, t := range c.Topics {
		r.Partitions += int(t.Partitions)
	}
	return r
}

type topic struct {
	Name string `json:"name"`
	// ID is the source's, in hexadecimal. It is all zeros before Kafka 2.8.
	ID         string `json:"id"`
	Partitions int32  `json:"partitions"`
	Replicas   int16  `json:"replicas"`
	// Settings are the topic's own. Inherited are those of keptDefaults that it takes from its cluster.
	Settings  map[string]string `json:"settings"`
	Inherited map[string]string `json:"inherited"`
}

func (t topic) effective(setting string) string {
	return cmp.Or(t.Settings[setting], t.Inherited[setting])
}

func topicID(id [16]byte) string { return fmt.Sprintf("%x", id) }

func topicNames(topics []topic) []string {
	names := make([]string, len(topics))
	for i, t := range topics {
		names[i] = t.Name
	}
	return names
}

type group struct {
	Name     string            `json:"name"`
	IsShare  bool              `json:"share"`
	Settings map[string]string `json:"settings"`
	Offsets  []groupOffset     `json:"offsets"`
	isActive bool
}

// groupOffset has no leader epoch, since the source's mean nothing in another cluster.
type groupOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Metadata  string `json:"metadata"`
}

// chunk is all the batches that a partition has from one offset up to another. It may hold none.
type chunk struct {
	protocol.TopicPartition
	topicID     string
	from, until int64
	start       int64 // of the source's log
	batches     []byte
	hasDoubt    bool // as its cursor
}

// offsets holds one for each of some partitions.
type offsets map[protocol.TopicPartition]int64

// some lists the first few names.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
