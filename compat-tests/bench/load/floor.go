package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
)

// Floor is some connections to the floor program, and the file that they fill.
type Floor struct {
	conns []*conn
	// data is what each request appends.
	data    []byte
	records int64 // in data
	written int64 // requests
}

// DialFloor empties the floor program's file, and makes so many connections. Each of their requests
// has so many batches of the given shape.
func DialFloor(ctx context.Context, address string, connections, batches int, shape Shape) (*Floor, error) {
	batch := shape.batch(0)
	f := &Floor{data: bytes.Repeat(batch, batches), records: int64(batches) * int64(batch.Count())}
	for range connections {
		c, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		f.conns = append(f.conns, c)
	}
	return f, f.Empty()
}

// Empty discards what has been written.
func (f *Floor) Empty() error {
	f.written = 0
	if err := f.conns[0].send([]byte{0, 0, 0, 1, 'n'}); err != nil {
		return err
	}
	_, err := f.conns[0].readFrame()
	return err
}

// Flood is the package's Flood, for the floor.
func (f *Floor) Flood(limit Limit) (Tally, error) { return f.write(inFlight, limit) }

// PingPong is the package's PingPong, for the floor.
func (f *Floor) PingPong(limit Limit) (Tally, error) { return f.write(1, limit) }

func (f *Floor) write(depth int, limit Limit) (Tally, error) {
	frame := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(1+len(f.data))), []byte{'w'}, f.data)
	requests, err := limit.repeat(f.conns, depth, len(frame), func(c *conn) (send, receive func() error) {
		var want uint32
		send = func() error {
			want = checksum(frame[5:]) // each time, as a Writer must
			return c.send(frame)
		}
		return send, func() error {
			reply, err := c.readFrame()
			if err == nil && binary.BigEndian.Uint32(reply) != want {
				err = errors.New("the floor computed another checksum")
			}
			return err
		}
	})
	f.written += requests
	return Tally{Requests: requests, Records: requests * f.records, Bytes: requests * int64(len(f.data))}, err
}

// Read fetches the whole file, as many whole batches at a time as a broker would send.
func (f *Floor) Read() (Tally, error) { return f.scan(func([]byte) bool { return true }) }

// Verify reads the file back, and compares it with what was sent.
func (f *Floor) Verify() error {
	_, err := f.scan(func(data []byte) bool { return bytes.Equal(data, f.data) })
	return err
}

func (f *Floor) scan(isRight func(data []byte) bool) (read Tally, err error) {
	c, dataBytes := f.conns[0], int64(len(f.data))
	for end := f.written * dataBytes; read.Bytes < end; read.Requests++ {
		size := min(fetchBytes/dataBytes*dataBytes, end-read.Bytes)
		request := binary.BigEndian.AppendUint64([]byte{0, 0, 0, 13, 'r'}, uint64(read.Bytes))
		if err := c.send(binary.BigEndian.AppendUint32(request, uint32(size))); err != nil {
			return read, err
		}
		part, err := c.readFrame()
		if err != nil {
			return read, err
		}
		for data := range slices.Chunk(part, len(f.data)) {
			if !isRight(data) {
				return read, errors.New("the floor sent other bytes than it was given")
			}
		}
		read.Bytes += int64(len(part))
	}
	return read, nil
}
