package record

// skim is prefix and body for the usual record: whole in the window, well formed,
// and with no number longer than three bytes. It keeps its place in a local,
// which makes it over twice as fast. For any other record it consumes nothing,
// and leaves the verdict to them.
func (c *cursor) skim() (p prefix, hasKey, ok bool) {
	length, start := shortVarint(c.unread, 0)
	if length <= 0 || length > len(c.unread)-start {
		return p, false, false
	}
	data := c.unread[:start+length]
	timestampDelta, at := shortVarint(data, start+1)
	offsetDelta, at := shortVarint(data, at)
	keyBytes, at := shortVarint(data, at)
	valueBytes, at := shortVarint(data, at+max(keyBytes, 0))
	headerCount, at := shortVarint(data, at+max(valueBytes, 0))
	for ; headerCount > 0 && at < len(data); headerCount-- {
		var size int
		if size, at = shortVarint(data, at); size < 0 {
			return p, false, false
		}
		size, at = shortVarint(data, at+size)
		at += max(size, 0)
	}
	if headerCount != 0 || at != len(data) {
		return p, false, false
	}
	c.unread = c.unread[at:]
	return prefix{
		length: length, timestampDelta: int64(timestampDelta), offsetDelta: int32(offsetDelta), end: c.position(),
	}, keyBytes >= 0, true
}

// shortVarint decodes the number of up to three bytes at a position. If there is
// none, next is beyond data, and so is that of every later call.
func shortVarint(data []byte, at int) (value, next int) {
	for shift := 0; at < len(data) && shift <= 14; shift += 7 {
		b := data[at]
		value |= int(b&0x7f) << shift
		if at++; b < 0x80 {
			return value>>1 ^ -(value & 1), at
		}
	}
	return 0, len(data) + 1
}
