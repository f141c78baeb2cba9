//go:build unix

package offsetmap

import "syscall"

// allocateLarge returns zeroed memory and the function that frees it. It comes
// straight from the system: on Go's heap it would let as much garbage again
// pile up before a collection, and would be returned only minutes after use.
func allocateLarge(bytes int) (memory []byte, free func()) {
	memory, err := syscall.Mmap(-1, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return make([]byte, bytes), func() {}
	}
	return memory, func() { _ = syscall.Munmap(memory) }
}
