package web

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"syscall"
)

// ErrPortTaken means that another program listens at the address.
var ErrPortTaken = errors.New("the port is taken")

// freePortAttempts bounds the search for a port that is free on both loopbacks.
const freePortAttempts = 8

func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return "", 0, fmt.Errorf("write the address as HOST:PORT, such as %s", DefaultAddress)
	}
	return host, int(number), nil
}

// dialable turns the host that means every interface into one that can be dialled.
func dialable(host string) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return "localhost"
	}
	return host
}

// bind gives "localhost" both loopback addresses, because clients disagree on
// which of them the name means.
func bind(host string, port int) ([]net.Listener, error) {
	if host != "localhost" {
		socket, err := listen(host, port)
		return []net.Listener{socket}, err
	}
	for range freePortAttempts {
		v4, err := listen("127.0.0.1", port)
		if err != nil {
			return nil, err
		}
		v6, err := listen("::1", v4.Addr().(*net.TCPAddr).Port)
		if err == nil {
			return []net.Listener{v4, v6}, nil
		}
		if !errors.Is(err, ErrPortTaken) {
			return []net.Listener{v4}, nil // a machine without IPv6 is no failure
		}
		v4.Close()
		if port != 0 {
			break
		}
	}
	return nil, ErrPortTaken
}

func listen(host string, port int) (net.Listener, error) {
	const windowsAddressInUse = syscall.Errno(10048)
	socket, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) || runtime.GOOS == "windows" && errors.Is(err, windowsAddressInUse) {
		return nil, ErrPortTaken
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return nil, failed.Err // the caller names the address
	}
	return socket, err
}
