package chaos

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const ownNamespace = "/proc/thread-self/ns/net"

// namespace is a network namespace without a name. Only this process and its
// children hold it, so it vanishes with them however they end.
type namespace struct{ file *os.File }

func newNamespace() (*namespace, error) {
	ns := new(namespace)
	return ns, onMovedThread(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		ns.file, err = os.Open(ownNamespace)
		return err
	})
}

// do runs f inside the namespace, where the sockets and processes that it makes then stay.
func (ns *namespace) do(f func() error) error {
	return onMovedThread(func() error { return unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET) }, f)
}

// path names the namespace to a child process.
func (ns *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.file.Fd()) }

func (ns *namespace) close() error { return ns.file.Close() }

// onMovedThread moves the thread back instead of discarding it, because nodes
// die with the thread that started them.
func onMovedThread(move, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(ownNamespace)
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }() // nothing was written
	if err := move(); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(fmt.Sprint("a thread cannot return to its network namespace: ", err))
		}
	}()
	return f()
}
