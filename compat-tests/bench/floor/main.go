//go:build linux

// Command floor does the least that any broker must: it reads a frame, checksums it and appends it
// to a file, and it serves that file by sendfile. Its CPU time is the benchmark's lower bound.
// It is not offered to other programs.
//
// A frame is a 4-byte size and a body, whose first byte says what to do:
//
//	'w' data            append the data; the reply is its CRC-32C
//	'r' position size   reply with that part of the file; 8 and 4 bytes
//
// Each connection has a file of its own, which ends with it.
package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net"
	"os"
)

const maxFrameBytes = 1 << 20

func main() {
	address := flag.String("listen", "127.0.0.1:0", "the address to listen on")
	dir := flag.String("data-dir", "", "the directory for the files")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() {
				if err := serve(conn, *dir); !errors.Is(err, io.EOF) {
					log.Print(err)
				}
			}()
		}
	}
	log.Fatal(err)
}

func serve(conn net.Conn, dir string) (err error) {
	defer conn.Close()
	file, err := os.CreateTemp(dir, "log")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	buffer := make([]byte, maxFrameBytes)
	for err == nil {
		var body []byte
		switch body, err = readFrame(conn, buffer); {
		case err != nil:
		case body[0] == 'w':
			err = appendData(conn, file, body[1:])
		case body[0] == 'r' && len(body) == 13:
			err = sendPart(conn, file, int64(binary.BigEndian.Uint64(body[1:])), binary.BigEndian.Uint32(body[9:]))
		default:
			err = fmt.Errorf("no request starts with %q and has %d bytes", body[0], len(body))
		}
	}
	return err
}

func readFrame(conn net.Conn, buffer []byte) ([]byte, error) {
	if _, err := io.ReadFull(conn, buffer[:4]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(buffer)
	if size == 0 || size > maxFrameBytes {
		return nil, fmt.Errorf("a frame cannot have %d bytes", size)
	}
	_, err := io.ReadFull(conn, buffer[:size])
	return buffer[:size], err
}

func appendData(conn net.Conn, file *os.File, data []byte) error {
	checksum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	if _, err := file.Write(data); err != nil {
		return err
	}
	_, err := conn.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 4}, checksum))
	return err
}

// sendPart leaves the file's position after the part, so all appends must come before it.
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
