package vfs

import (
	"math/rand/v2"
	"slices"
)

const (
	pageBytes   = 32 << 10
	sectorBytes = 512 // the unit that a disk writes whole or not at all
)

// content is a file's bytes, now and as of its last sync. Each byte is held
// once: a page is copied only when synced bytes in it change, so appending and
// syncing copy nothing.
type content struct {
	// A page may be short or missing. The bytes it lacks are zero.
	pages      [][]byte
	size       int64
	syncedSize int64
	// syncedPages has the synced form of the pages that differ from it below
	// syncedSize.
	syncedPages map[int][]byte
}

func (c *content) page(index int) []byte {
	if index < len(c.pages) {
		return c.pages[index]
	}
	return nil
}

func copyFromPage(dst, page []byte, from int) {
	clear(dst[copy(dst, page[min(from, len(page)):]):])
}

func (c *content) read(p []byte, position int64) int {
	p = p[:min(int64(len(p)), max(0, c.size-position))]
	for rest := p; len(rest) > 0; {
		from := int(position % pageBytes)
		n := min(len(rest), pageBytes-from)
		copyFromPage(rest[:n], c.page(int(position/pageBytes)), from)
		rest, position = rest[n:], position+int64(n)
	}
	return len(p)
}

// preserve is called before the page that holds position changes from there on.
func (c *content) preserve(position int64) {
	index := int(position / pageBytes)
	if _, saved := c.syncedPages[index]; saved || position >= c.syncedSize {
		return
	}
	if c.syncedPages == nil {
		c.syncedPages = map[int][]byte{}
	}
	page := c.page(index)
	c.syncedPages[index] = slices.Clone(page[:min(int64(len(page)), c.syncedSize-int64(index)*pageBytes)])
}

func (c *content) write(p []byte, position int64) {
	for len(p) > 0 {
		c.preserve(position)
		index, from := int(position/pageBytes), int(position%pageBytes)
		n := min(len(p), pageBytes-from)
		if missing := index + 1 - len(c.pages); missing > 0 {
			c.pages = append(c.pages, make([][]byte, missing)...)
		}
		c.pages[index] = extend(c.pages[index], from+n)
		copy(c.pages[index][from:], p[:n])
		p, position = p[n:], position+int64(n)
		c.size = max(c.size, position)
	}
}

// extend pads a page with zeros to at least length. Small files stay small.
func extend(page []byte, length int) []byte {
	if length <= len(page) {
		return page
	}
	if length > cap(page) {
		page = append(make([]byte, 0, min(pageBytes, max(length, 2*cap(page)))), page...)
	}
	clear(page[len(page):length])
	return page[:length]
}

func (c *content) truncate(size int64) {
	for index := int(size / pageBytes); index < len(c.pages); index++ {
		start := int64(index) * pageBytes
		c.preserve(max(size, start))
		if start >= size {
			c.pages[index] = nil
		} else {
			c.pages[index] = c.pages[index][:min(int64(len(c.pages[index])), size-start)]
		}
	}
	c.pages = c.pages[:min(int64(len(c.pages)), (size+pageBytes-1)/pageBytes)]
	c.size = size
}

func (c *content) sync() { c.syncedSize, c.syncedPages = c.size, nil }

// losePower leaves what a disk might hold. With a nil rng that is the synced
// state. Otherwise it is the synced state, the latest state, the latest state cut
// anywhere past the synced size, or such a cut with random sectors unwritten.
func (c *content) losePower(rng *rand.Rand) {
	if c.size == c.syncedSize && len(c.syncedPages) == 0 {
		return
	}
	const allLost, allKept, cut, torn = 0, 1, 2, 3
	outcome := allLost
	if rng != nil {
		outcome = rng.IntN(torn + 1)
	}
	size := c.size
	switch {
	case outcome == allLost:
		size = c.syncedSize
		c.revertSectors(size, func() bool { return true })
	case outcome != allKept && size > c.syncedSize:
		size = c.syncedSize + rng.Int64N(size-c.syncedSize+1)
	}
	if outcome == torn {
		c.revertSectors(size, func() bool { return rng.IntN(4) == 0 })
	}
	c.truncate(size)
	c.sync()
}

// revertSectors gives the chosen sectors below size their synced content, which
// past the synced size is zeros.
func (c *content) revertSectors(size int64, choose func() bool) {
	var sector [sectorBytes]byte
	for start := int64(0); start < size; start += pageBytes {
		index := int(start / pageBytes)
		synced, changed := c.syncedPages[index]
		if !changed {
			if start+pageBytes <= c.syncedSize {
				continue
			}
			page := c.page(index)
			synced = page[:min(int64(len(page)), max(0, c.syncedSize-start))]
		}
		for from := 0; from < pageBytes && start+int64(from) < size; from += sectorBytes {
			if choose() {
				copyFromPage(sector[:], synced, from)
				c.write(sector[:], start+int64(from))
			}
		}
	}
}
