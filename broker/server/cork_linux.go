package server

import "syscall"

// setCork holds back partly filled packets, or sends what was held. The kernel sends them anyway
// after 200 ms, so a failure costs only time.
func setCork(socket syscall.RawConn, isOn bool) {
	value := 0
	if isOn {
		value = 1
	}
	_ = socket.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, value) })
}
