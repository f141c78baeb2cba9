package tools

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Disk is one log directory of a broker. A broker that does not answer has one with only a Problem.
type Disk struct {
	Broker   int32  `json:"broker"`
	Path     string `json:"path"`
	Replicas int    `json:"replicas"`
	// Bytes is what its replicas take. TotalBytes and FreeBytes are those of its file system.
	Bytes      int64  `json:"bytes"`
	TotalBytes int64  `json:"total_bytes"`
	FreeBytes  int64  `json:"free_bytes"`
	Problem    string `json:"problem"`
	// IsCordoned keeps new replicas away. Incoming are those that are moving here, which Replicas leaves out.
	IsCordoned bool       `json:"cordoned"`
	Incoming   []DiskMove `json:"incoming"`
}

// Disks lists the log directories of the running brokers, by broker and path.
func Disks(ctx context.Context, client *kgo.Client) ([]Disk, error) {
	if _, err := DiscoverBrokers(ctx, client); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, patience(client))
	defer cancel()
	disks := []Disk{}
	for _, shard := range client.RequestSharded(limited, kmsg.NewPtrDescribeLogDirsRequest()) {
		if shard.Err != nil {
			disks = append(disks, UnknownDisk(shard.Meta.NodeID, "", shard.Err))
			continue
		}
		reply := shard.Resp.(*kmsg.DescribeLogDirsResponse)
		if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
			return nil, err
		}
		replicas := brokerDirs(reply.Dirs).replicas()
		for _, dir := range reply.Dirs {
			disks = append(disks, newDisk(shard.Meta.NodeID, dir, replicas))
		}
	}
	slices.SortFunc(disks, func(a, b Disk) int { return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.Path, b.Path)) })
	return disks, context.Cause(ctx)
}

// UnknownDisk is one whose figures could not be learned.
func UnknownDisk(broker int32, path string, problem error) Disk {
	return Disk{broker, path, Unknown, Unknown, Unknown, Unknown, problem.Error(), false, []DiskMove{}}
}

func newDisk(broker int32, dir kmsg.DescribeLogDirsResponseDir, replicas []DiskMove) Disk {
	if err := kerr.ErrorForCode(dir.ErrorCode); err != nil {
		return UnknownDisk(broker, dir.Dir, err)
	}
	disk := Disk{
		Broker: broker, Path: dir.Dir, TotalBytes: dir.TotalBytes, FreeBytes: dir.UsableBytes,
		IsCordoned: dir.IsCordoned, Incoming: []DiskMove{},
	}
	for _, replica := range replicas {
		switch dir.Dir {
		case replica.From:
			disk.Replicas, disk.Bytes = disk.Replicas+1, disk.Bytes+replica.Bytes
		case replica.To:
			disk.Incoming, disk.Bytes = append(disk.Incoming, replica), disk.Bytes+replica.CopiedBytes
		}
	}
	return disk
}
