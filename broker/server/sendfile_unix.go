//go:build linux || darwin

package server

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

const hasSendfile = true

// sendfile copies size bytes at an explicit position, so that any number of
// connections can share one descriptor.
func sendfile(socket, file syscall.RawConn, position int64, size int) error {
	var sendErr, socketErr error
	fileErr := file.Control(func(fileFD uintptr) {
		socketErr = socket.Write(func(socketFD uintptr) (done bool) {
			for size > 0 {
				offset := position // Linux advances its argument; macOS does not
				n, err := syscall.Sendfile(int(socketFD), int(fileFD), &offset, size)
				if n > 0 {
					position, size = position+int64(n), size-n
				}
				switch {
				case errors.Is(err, syscall.EAGAIN):
					return size == 0
				case errors.Is(err, syscall.EINTR):
				case err != nil:
					sendErr = err
					return true
				case n == 0: // the log was truncated under this reply
					sendErr = io.ErrUnexpectedEOF
					return true
				}
			}
			return true
		})
	})
	if errors.Is(sendErr, syscall.EPIPE) || errors.Is(sendErr, syscall.ECONNRESET) || errors.Is(sendErr, syscall.ENOTCONN) {
		socketErr = sendErr
	}
	if socketErr != nil {
		return streamError{socketErr}
	}
	if err := errors.Join(fileErr, sendErr); err != nil {
		return fmt.Errorf("send records from their file: %w", err)
	}
	return nil
}
