package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// allDirs is the value of cordoned.log.dirs that stands for all of log.dirs.
const allDirs = "*"

// Where replicas go among a broker's disks.
var (
	CordonedLogDirs = define(areaLog, listType, "cordoned.log.dirs", "",
		"The entries of log.dirs that get no new replicas, or * for all. A broker whose directories are all "+
			"cordoned is assigned none.", dynamic, distinct, noBlankItems, func(d *definition) {
			d.checks = append(d.checks, check{test: checkAllDirsIsAlone})
		})
	AlterLogDirsRate = define(areaLog, longType, "replica.alter.log.dirs.io.max.bytes.per.second", noLimit,
		"The bytes per second that the broker copies to move replicas between its log directories.",
		dynamic, hidden, atLeast(0))
)

func checkAllDirsIsAlone(value any) error {
	if dirs := as[[]string](value); len(dirs) > 1 && slices.Contains(dirs, allDirs) {
		return errors.New("must not name directories beside " + allDirs)
	}
	return nil
}

// CordonedDirs returns the entries of log.dirs that are cordoned.
func (v *Values) CordonedDirs() []string {
	if cordoned := CordonedLogDirs.Get(v); !slices.Contains(cordoned, allDirs) {
		return cordoned
	}
	return v.Dirs()
}

// ValidateCordoned checks a new value of cordoned.log.dirs against this broker's directories.
func (v *Values) ValidateCordoned(text string) error {
	next := v.WithDynamic(nil, map[string]string{CordonedLogDirs.Name(): text})
	if err := next.checkCordoned(); err != nil {
		return protocol.Errorf(kerr.InvalidRequest, "%s %v", CordonedLogDirs.Name(), err)
	}
	return nil
}

func (v *Values) checkCordoned() error {
	for _, dir := range v.CordonedDirs() {
		if !slices.Contains(v.Dirs(), dir) {
			return fmt.Errorf("names %.300q, which is not one of the log directories %q", dir, v.Dirs())
		}
	}
	return nil
}
