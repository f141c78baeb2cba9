package server

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// minSendfileBytes is the size below which copying a region costs less than the
	// two system calls and packets that splicing it takes. TCP_CORK would save a
	// packet, but was measured to cost more than that above this size.
	minSendfileBytes = 48 << 10
	gatherBytes      = 256 << 10
)

// sender writes replies to a connection. Large regions go from the page cache
// to the socket by sendfile. Everything else is gathered into few writes, as
// are all regions when the socket or the file is not the operating system's.
type sender struct {
	conn     net.Conn
	socket   syscall.RawConn // nil unless sendfile can write to conn
	beneath  *gatheringConn  // nil unless conn is from NewTLSListener
	timeout  time.Duration
	deadline deadline
	gathered []byte // not yet written; on loan during send
}

func newSender(conn net.Conn, timeout time.Duration) sender {
	s := sender{conn: conn, timeout: timeout, deadline: deadline{set: conn.SetWriteDeadline}}
	if tcp, ok := conn.(*net.TCPConn); ok && hasSendfile {
		s.socket, _ = tcp.SyscallConn()
	}
	if encrypted, ok := conn.(*tls.Conn); ok {
		s.beneath, _ = encrypted.NetConn().(*gatheringConn)
	}
	return s
}

func (s *sender) send(reply *protocol.Reply) error {
	if frame, ok := reply.InMemory(); ok {
		return s.write(frame)
	}
	loan := newBuffer(min(reply.Size(), gatherBytes))
	s.gathered = loan.bytes[:0]
	defer func() {
		s.gathered = nil
		loan.free()
	}()
	if err := reply.Walk(s.gather, s.sendRegion); err != nil {
		return err
	}
	return s.flush()
}

func (s *sender) gather(data []byte) error {
	for len(data) > 0 {
		space, err := s.reserve(len(data))
		if err != nil {
			return err
		}
		data = data[copy(space, data):]
	}
	return nil
}

func (s *sender) sendRegion(region protocol.Region) error {
	return region.Source.Use(func(file io.ReaderAt) error {
		sent, err := s.splice(file, region)
		if err != nil {
			return err
		}
		return s.gatherFile(file, region.Position+int64(sent), region.Size-sent)
	})
}

// splice sends as much of a region as sendfile will, which may be nothing.
func (s *sender) splice(file io.ReaderAt, region protocol.Region) (sent int, err error) {
	osFile, ok := file.(syscall.Conn)
	if !ok || s.socket == nil || region.Size < minSendfileBytes {
		return 0, nil
	}
	raw, err := osFile.SyscallConn()
	if err != nil {
		return 0, fmt.Errorf("send records from their file: %w", err)
	}
	if err := s.flush(); err != nil {
		return 0, err
	}
	if err = s.deadline.extend(s.timeout); err == nil {
		sent, err = sendfile(s.socket, raw, region.Position, region.Size)
	}
	if err != nil {
		return sent, streamError{err}
	}
	return sent, nil
}

func (s *sender) gatherFile(file io.ReaderAt, position int64, size int) error {
	for size > 0 {
		space, err := s.reserve(size)
		if err != nil {
			return err
		}
		if n, err := file.ReadAt(space, position); n < len(space) {
			return fmt.Errorf("read records for a reply: %w", err)
		}
		position += int64(len(space))
		size -= len(space)
	}
	return nil
}

// reserve extends the gathered bytes by at most size, for the caller to fill.
func (s *sender) reserve(size int) ([]byte, error) {
	if len(s.gathered) == cap(s.gathered) {
		if err := s.flush(); err != nil {
			return nil, err
		}
	}
	start := len(s.gathered)
	s.gathered = s.gathered[:min(start+size, cap(s.gathered))]
	return s.gathered[start:], nil
}

func (s *sender) flush() error {
	data := s.gathered
	s.gathered = s.gathered[:0]
	return s.write(data)
}

func (s *sender) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	err := s.deadline.extend(s.timeout)
	switch {
	case err != nil:
	case s.beneath != nil:
		err = s.beneath.writeThrough(s.conn, data)
	default:
		_, err = s.conn.Write(data)
	}
	if err != nil {
		return streamError{err}
	}
	return nil
}
