package launch

import (
	"io"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// holdPort binds a socket to a free port and never listens on it. Linux then gives
// that port to nobody who asks for any, refuses connections to it, and still lets
// a listener have it by number.
func holdPort(ip netip.Addr) (hold io.Closer, port int, err error) {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16()})
	if ip.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	hold = os.NewFile(uintptr(fd), "held port")
	// Reuse is allowed only after the bind, which so cannot land on a shared port.
	if err = unix.Bind(fd, address); err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	if err == nil {
		address, err = unix.Getsockname(fd)
	}
	if err != nil {
		hold.Close()
		return nil, 0, err
	}
	if bound, ok := address.(*unix.SockaddrInet4); ok {
		return hold, bound.Port, nil
	}
	return hold, address.(*unix.SockaddrInet6).Port, nil
}
