//go:build !linux

package server

import "syscall"

// setCork does nothing, since only Linux sends what was held as soon as the cork is taken out.
func setCork(syscall.RawConn, bool) {}
