//go:build !linux && !darwin

package server

import (
	"errors"
	"syscall"
)

const hasSendfile = false

func sendfile(_, _ syscall.RawConn, _ int64, _ int) error { return errors.ErrUnsupported }
