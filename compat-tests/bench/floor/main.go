//go:build linux

// Command floor does the least that any broker must: it reads a frame, checksums it and appends it
// to a file, and it serves that file by sendfile. Its cost is the benchmark's lower bound.
// It is not offered to other programs.
//
// A frame is a 4-byte size and a body, whose first byte says what to do:
//
//	'n'                 empty the file; the reply is 0
//	'w' data            append the data; the reply is its CRC-32C
//	'r' position size   reply with that part of the file; 8 and 4 bytes
//
// All connections share the one file. With -sync, an append is answered once it is synced, and one
// sync serves all the appends that came before it.
package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
)

const (
	maxFrameBytes = 1 << 20
	// A frame above this comes from a client that does not wait, so the next is read during its sync.
	smallFrameBytes = 4 << 10
	maxUnanswered   = 64
)

func main() {
	address := flag.String("listen", "127.0.0.1:0", "the address to listen on")
	dir := flag.String("data-dir", "", "the directory for the file")
	syncs := flag.Bool("sync", false, "sync each append before its reply")
	flag.Parse()
	file, err := os.Create(filepath.Join(*dir, "log"))
	if err != nil {
		log.Fatal(err)
	}
	shared := newSharedFile(file, *syncs)
	listener, err := net.Listen("tcp", *address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() {
				if err := serve(conn, shared); !errors.Is(err, io.EOF) {
					log.Print(err)
				}
			}()
		}
	}
	log.Fatal(err)
}

// appended is a write that has not been answered.
type appended struct {
	end      int64
	checksum uint32
}

func serve(conn net.Conn, file *sharedFile) (err error) {
	defer conn.Close()
	answer := func(a appended) error {
		if err := file.awaitSync(a.end); err != nil {
			log.Fatal(err)
		}
		_, err := conn.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 4}, a.checksum))
		return err
	}
	unanswered := make(chan appended, maxUnanswered)
	var answering sync.WaitGroup
	defer answering.Wait()
	defer close(unanswered)
	answering.Go(func() {
		for a := range unanswered {
			_ = answer(a) // the next read fails too
		}
	})
	reader, buffer := bufio.NewReaderSize(conn, smallFrameBytes), make([]byte, maxFrameBytes)
	for err == nil {
		var body []byte
		switch body, err = readFrame(reader, buffer); {
		case err != nil:
		case body[0] == 'n':
			err = errors.Join(file.empty(), answer(appended{}))
		case body[0] == 'w':
			a := appended{checksum: crc32.Checksum(body[1:], crc32.MakeTable(crc32.Castagnoli))}
			switch a.end, err = file.append(body[1:]); {
			case err != nil:
			case file.syncs && len(body) > smallFrameBytes:
				unanswered <- a
			default:
				err = answer(a)
			}
		case body[0] == 'r' && len(body) == 13:
			err = sendPart(conn, file.File, int64(binary.BigEndian.Uint64(body[1:])), binary.BigEndian.Uint32(body[9:]))
		default:
			err = fmt.Errorf("no request starts with %q and has %d bytes", body[0], len(body))
		}
	}
	return err
}

func readFrame(reader io.Reader, buffer []byte) ([]byte, error) {
	if _, err := io.ReadFull(reader, buffer[:4]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(buffer)
	if size == 0 || size > maxFrameBytes {
		return nil, fmt.Errorf("a frame cannot have %d bytes", size)
	}
	_, err := io.ReadFull(reader, buffer[:size])
	return buffer[:size], err
}

// sendPart moves the file's position, so only one connection may read at a time.
func sendPart(conn net.Conn, file *os.File, position int64, size uint32) error {
	if _, err := conn.Write(binary.BigEndian.AppendUint32(nil, size)); err != nil {
		return err
	}
	if _, err := file.Seek(position, io.SeekStart); err != nil {
		return err
	}
	_, err := io.CopyN(conn, file, int64(size)) // from a file to a TCP socket, this is sendfile
	return err
}
