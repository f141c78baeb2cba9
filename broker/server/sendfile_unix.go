//go:build linux || darwin

package server

import (
	"errors"
	"syscall"
)

const hasSendfile = true

// sendfile sends up to size bytes from an explicit position, so that any number of
// connections can share one descriptor. It stops short, without an error, where the
// system call fails: some file systems and sandboxes refuse it, and a real fault of
// the file or the socket shows again when the caller copies the rest.
func sendfile(socket, file syscall.RawConn, position int64, size int) (sent int, err error) {
	_ = file.Control(func(fileFD uintptr) { // nothing is sent from a closed file
		err = socket.Write(func(socketFD uintptr) (done bool) {
			for sent < size {
				offset := position + int64(sent) // Linux advances its argument; macOS does not
				n, err := syscall.Sendfile(int(socketFD), int(fileFD), &offset, size-sent)
				sent += max(n, 0)
				switch {
				case errors.Is(err, syscall.EAGAIN):
					return sent == size
				case errors.Is(err, syscall.EINTR):
				case err != nil || n == 0:
					return true
				}
			}
			return true
		})
	})
	return sent, err
}
