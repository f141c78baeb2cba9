package protocol

import "io"

// Source is a file of record batches that stays readable until Release, even
// if it is deleted meanwhile. It holds no descriptor outside Use, so one reply
// can refer to more files than the process may open.
type Source interface {
	// Use calls fn with the file open. A file of the operating system also
	// implements syscall.Conn, which is what sendfile needs.
	Use(fn func(io.ReaderAt) error) error
	// Release gives up one Region's hold on the file.
	Release()
}

// Region is a run of whole record batches in a file. The zero value is empty.
// Whoever receives a Region calls Release exactly once.
type Region struct {
	Source   Source
	Position int64
	Size     int
}

// AppendTo copies the region's bytes to the end of dst.
func (r Region) AppendTo(dst []byte) ([]byte, error) {
	if r.Size == 0 {
		return dst, nil
	}
	start := len(dst)
	dst = append(dst, make([]byte, r.Size)...)
	err := r.Source.Use(func(file io.ReaderAt) error {
		if n, err := file.ReadAt(dst[start:], r.Position); n < r.Size {
			return err
		}
		return nil
	})
	if err != nil {
		return dst[:start], err
	}
	return dst, nil
}

// Release lets go of the file.
func (r Region) Release() {
	if r.Source != nil {
		r.Source.Release()
	}
}
