package api

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getThreadTimes = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetThreadTimes")

// threadTime returns the CPU time of the calling thread. It moves in clock ticks, so it is right only on average.
func threadTime() time.Duration {
	var created, exited, kernel, user int64                         // in units of 100 ns
	_, _, _ = getThreadTimes.Call(uintptr(windows.CurrentThread()), // it fails only for a bad handle
		uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&exited)),
		uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
	return time.Duration(kernel+user) * 100
}
