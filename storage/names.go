package storage

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/protocol"
)

// Files in a log directory.
const (
	lockName           = ".lock"
	metaName           = "meta.properties"
	cleanShutdownName  = ".kafka_cleanshutdown"
	recoveryPointsName = "recovery-point-offset-checkpoint"
	highWatermarksName = "replication-offset-checkpoint"
	logStartsName      = "log-start-offset-checkpoint"
	cleanedOffsetsName = "cleaner-offset-checkpoint"

	deleteDirSuffix = "-delete"
	strayDirSuffix  = "-stray"
)

// Files in a partition's directory. Those given by a suffix are named after an offset.
const (
	topicIDName  = "partition.metadata"
	epochsName   = "leader-epoch-checkpoint"
	manifestName = "klamm.manifest"
	damageName   = "klamm.damaged"
	repairName   = "klamm.repaired"

	logSuffix         = ".log"
	offsetIndexSuffix = ".index"
	timeIndexSuffix   = ".timeindex"
	abortIndexSuffix  = ".txnindex"
	snapshotSuffix    = ".snapshot"
	producersSuffix   = ".producers"
	startSuffix       = ".start"

	cleanedSuffix = ".cleaned"
	swapSuffix    = ".swap"
	deletedSuffix = ".deleted"
)

const offsetDigits = 20

func offsetName(offset int64, suffix string) string {
	return fmt.Sprintf("%020d%s", offset, suffix)
}

func parseOffsetName(name string) (offset int64, suffix string, ok bool) {
	if len(name) <= offsetDigits {
		return 0, "", false
	}
	parsed, err := strconv.ParseUint(name[:offsetDigits], 10, 63)
	return int64(parsed), name[offsetDigits:], err == nil
}

// swapName names a compacted segment that is complete. It counts once the
// manifest's number of swaps has reached its own.
func swapName(base, number int64) string {
	return offsetName(base, "."+offsetName(number, swapSuffix))
}

func parsePartitionDir(name string) (protocol.TopicPartition, bool) {
	dash := strings.LastIndexByte(name, '-')
	if dash < 0 {
		return protocol.TopicPartition{}, false
	}
	partition, err := strconv.ParseUint(name[dash+1:], 10, 31)
	tp := protocol.TopicPartition{Topic: name[:dash], Partition: int32(partition)}
	return tp, err == nil && protocol.ValidateTopicName(tp.Topic) == nil && tp.String() == name
}

const (
	maxFileNameBytes = 255
	asideTagBytes    = 1 + 2*len(protocol.UUID{})
)

// asideStem returns the part of a set-aside directory's name that tells the
// partition. A long topic name is cut to fit.
func asideStem(tp protocol.TopicPartition) string {
	number := "-" + strconv.Itoa(int(tp.Partition))
	room := maxFileNameBytes - len(number) - asideTagBytes - len(deleteDirSuffix)
	return tp.Topic[:min(len(tp.Topic), room)] + number
}

func asideName(tp protocol.TopicPartition, suffix string) string {
	tag := protocol.NewUUID()
	return asideStem(tp) + "." + hex.EncodeToString(tag[:]) + suffix
}

func parseAsideName(name, suffix string) (stem string, ok bool) {
	rest, ok := strings.CutSuffix(name, suffix)
	if !ok || len(rest) <= asideTagBytes {
		return "", false
	}
	stem, tag := rest[:len(rest)-asideTagBytes], rest[len(rest)-asideTagBytes:]
	_, err := hex.DecodeString(tag[1:])
	return stem, err == nil && tag[0] == '.'
}
