package tools

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUnitsOfSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"retention.ms", "7d", "604800000"}, {"retention.ms", "-1", "-1"}, {"segment.bytes", "1.5 gib", "1610612736"},
		{"producer_byte_rate", "2MB", "2000000"}, {"cleanup.policy", "compact", "compact"},
	} {
		value, err := ParseSetting(c[0], c[1])
		require.NoError(t, err)
		require.Equal(t, c[2], value)
	}
	for _, value := range []string{"1M", "d", "-1d", "1e30d", "NaNd", "1GiB"} {
		_, err := ParseSetting("retention.ms", value)
		require.Error(t, err, value)
	}
}

func FuzzFormatSettingReadsBack(f *testing.F) {
	for _, seed := range []string{"604800000", "9223372036854775807", "1073741824", "1500", "0", "-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, name := range []string{"retention.ms", "retention.bytes"} {
			value, _ := ParseSetting(name, typed)
			again, err := ParseSetting(name, FormatSetting(name, value))
			require.NoError(t, err)
			require.Equal(t, FormatSetting(name, value), FormatSetting(name, again))
		}
	})
}
