//go:build !unix

package offsetmap

// allocateLarge returns zeroed memory and the function that frees it.
func allocateLarge(bytes int) (memory []byte, free func()) { return make([]byte, bytes), func() {} }
