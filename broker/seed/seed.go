// Package seed reads a seed file, which declares topics, settings, users, ACLs, schemas
// and first records, and makes a cluster match it. Applying it again, after a
// crash or from several nodes at once, changes nothing more.
//
// Read checks the file before any node starts. Its settings, users and topics then go
// into the launch, and File.Apply does the rest before clients are let at the topics.
//
// It is not offered to other programs.
package seed

import (
	"fmt"
	"io"
	"os"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/partitioner"
	"github.com/klamm-io/klamm/replica/metadata"
)

const maxFileBytes = 16 << 20

// File is a seed file that has been checked as far as it can be without a cluster.
type File struct {
	// Settings and Users are a node's own, and are given to it as it starts.
	Settings []config.Entry
	Users    []auth.User
	// AllowExpired writes records even if their topic's retention would drop them at once.
	AllowExpired bool

	isRead  bool
	topics  []topic
	schemas []Schema
	acls    []metadata.ACL
}

type topic struct {
	node.Topic
	partitioner partitioner.Partitioner
	records     []firstRecord
	// These are zero once the records are encoded.
	keys, values encoding
}

// Read returns an error of one line, which names the line of the file that is at fault.
func Read(path string, env config.Environment) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the seed file: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the seed file: %w", err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB, too large for a seed file", path, maxFileBytes>>20)
	}
	return parse(path, data, env)
}

// Topics returns those that must exist before Apply.
func (f *File) Topics() (topics []node.Topic) {
	for _, t := range f.topics {
		topics = append(topics, t.toCreate())
	}
	return topics
}

// NeedsApplying is false only for the zero File. Even one that declares nothing may have ACLs to remove.
func (f *File) NeedsApplying() bool { return f.isRead }
