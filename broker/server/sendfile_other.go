//go:build !linux && !darwin

package server

import "syscall"

const hasSendfile = false

func sendfile(_, _ syscall.RawConn, _ int64, _ int) (sent int, err error) { return 0, nil }
