package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
)

// Floor is a connection to the floor program, and the file that goes with it.
type Floor struct {
	conn    *conn
	batch   []byte
	written int64 // batches
}

// DialFloor connects to the floor program, to write it batches of the given shape.
func DialFloor(ctx context.Context, address string, shape Shape) (*Floor, error) {
	c, err := dial(ctx, address)
	return &Floor{conn: c, batch: shape.batch(0)}, err
}

// Flood is the package's Flood, for the floor.
func (f *Floor) Flood(limit Limit) (Tally, error) {
	frame := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(1+len(f.batch))), []byte{'w'}, f.batch)
	before, allowed := f.written, limit.start()
	defer allowed.timer.Stop()
	var want uint32
	send := func() error {
		want = checksum(frame[5:]) // each time, as a Writer must
		return f.conn.send(frame)
	}
	err := allowed.pipeline(inFlight, len(frame), send, func() error {
		reply, err := f.conn.readFrame()
		if err == nil && binary.BigEndian.Uint32(reply) != want {
			err = errors.New("the floor computed another checksum")
		}
		f.written++
		return err
	})
	return Tally{Requests: f.written - before, Bytes: (f.written - before) * int64(len(f.batch))}, err
}

// Read fetches the whole file, as many whole batches at a time as a broker would send.
func (f *Floor) Read() (Tally, error) { return f.scan(func([]byte) bool { return true }) }

// Verify reads the file back, and compares it with what was sent.
func (f *Floor) Verify() error {
	_, err := f.scan(func(batch []byte) bool { return bytes.Equal(batch, f.batch) })
	return err
}

func (f *Floor) scan(isRight func(batch []byte) bool) (read Tally, err error) {
	batchBytes := int64(len(f.batch))
	for end := f.written * batchBytes; read.Bytes < end; read.Requests++ {
		size := min(fetchBytes/batchBytes*batchBytes, end-read.Bytes)
		request := binary.BigEndian.AppendUint64([]byte{0, 0, 0, 13, 'r'}, uint64(read.Bytes))
		if err := f.conn.send(binary.BigEndian.AppendUint32(request, uint32(size))); err != nil {
			return read, err
		}
		data, err := f.conn.readFrame()
		if err != nil {
			return read, err
		}
		for batch := range slices.Chunk(data, len(f.batch)) {
			if !isRight(batch) {
				return read, errors.New("the floor sent other bytes than it was given")
			}
		}
		read.Bytes += int64(len(data))
	}
	return read, nil
}
