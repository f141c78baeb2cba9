package record

import (
	"strconv"
	"time"
)

// Codec is a compression format, numbered as in a batch's attributes.
type Codec int8

// The codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd

	// KeepCodec, in Rules, stores each batch as its producer compressed it.
	KeepCodec Codec = -1
)

var codecNames = [...]string{"none", "gzip", "snappy", "lz4", "zstd"}

func (c Codec) known() bool { return c >= None && c <= Zstd }

func (c Codec) String() string {
	if c.known() {
		return codecNames[c]
	}
	return "codec " + strconv.Itoa(int(c))
}

// ParseCodec reads a value of the compression.type setting, or a codec's name.
func ParseCodec(name string) (Codec, bool) {
	switch name {
	case "producer":
		return KeepCodec, true
	case "uncompressed":
		return None, true
	}
	for codec, known := range codecNames {
		if name == known {
			return Codec(codec), true
		}
	}
	return None, false
}

// inSynctestBubble reports whether the clock is testing/synctest's, which has no
// monotonic reading. The zstd coders hold channels, and using a channel outside
// the bubble that made it is fatal, so coders from a bubble are not pooled.
func inSynctestBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading
}
