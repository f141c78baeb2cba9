//go:build !linux

package launch

import (
	"errors"
	"io"
	"net/netip"
)

// holdPort fails, because here a held port could not be listened on.
func holdPort(netip.Addr) (hold io.Closer, port int, err error) {
	return nil, 0, errors.ErrUnsupported
}
