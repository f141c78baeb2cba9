package sealed

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFlippedVersionBitIsDamageNotANewerRelease(t *testing.T) {
	for bit := range 16 {
		data := Encode(int64(7))
		data[bit/8] ^= 1 << (bit % 8)
		require.ErrorIs(t, Decode(data).Finish(), ErrBroken, "bit %d", bit)
	}
}
