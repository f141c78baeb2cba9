package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	scratchPrefix = "klamm-ephemeral-"
	ownerLockName = "owner.lock"
	// orphanAge is long enough for a new directory's owner to have locked it.
	orphanAge = time.Minute
)

// hasSwept spares a process that starts many clusters, as tests do, all but one
// listing of the temporary directory.
var hasSwept atomic.Bool

// scratchDir holds an ephemeral broker's data. It is on disk, not in memory, so
// that the broker can hold as much as any other and still use sendfile.
type scratchDir struct {
	path     string
	lock     io.Closer
	sweeping sync.WaitGroup
}

func newScratchDir() (*scratchDir, error) {
	path, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary directory: %w; point TMPDIR at a writable one", err)
	}
	lock, err := vfs.OS().Lock(filepath.Join(path, ownerLockName))
	if err != nil {
		_ = os.RemoveAll(path) // the lock's error is the one to report
		return nil, fmt.Errorf("cannot lock a temporary directory: %w; point TMPDIR at another", err)
	}
	s := &scratchDir{path: path, lock: lock}
	if !hasSwept.Swap(true) {
		s.sweeping.Go(func() { sweepOrphans(filepath.Dir(path)) })
	}
	return s, nil
}

func (s *scratchDir) remove() error {
	s.sweeping.Wait()
	s.lock.Close()
	return os.RemoveAll(s.path)
}

// sweepOrphans removes what killed brokers left behind, as far as it can.
func sweepOrphans(parent string) {
	paths, _ := filepath.Glob(filepath.Join(parent, scratchPrefix+"*"))
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || time.Since(info.ModTime()) < orphanAge {
			continue
		}
		lockPath := filepath.Join(path, ownerLockName)
		if info, err := os.Lstat(lockPath); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if lock, err := vfs.OS().Lock(lockPath); err == nil {
			lock.Close()
			_ = os.RemoveAll(path) // another broker may be sweeping it too
		}
	}
}
