package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestShareOffsetReset(t *testing.T) {
	values, _, err := Load(nil)
	require.NoError(t, err)
	for text, want := range map[string]OffsetReset{
		"latest":                    {},
		"earliest":                  {Earliest: true},
		"by_duration:PT0S":          {ByDuration: true},
		"by_duration:p1dT2H3M4.5S":  {ByDuration: true, Age: 26*time.Hour + 3*time.Minute + 4500*time.Millisecond},
		"by_duration:P99999999999D": {ByDuration: true, Age: longestDuration},
	} {
		own := map[string]string{GroupShareOffsetReset.Name(): text}
		require.NoError(t, values.ValidateGroup(own))
		require.Equal(t, want, GroupShareOffsetReset.Get(values.Group(own)), text)
	}
	for _, text := range []string{"none", "P1D", "by_duration", "by_duration:", "by_duration:P", "by_duration:P1DT", "by_duration:-PT1H", "by_duration:P1Y"} {
		require.ErrorIs(t, values.ValidateGroup(map[string]string{GroupShareOffsetReset.Name(): text}), kerr.InvalidConfig, text)
	}
}

func TestAGroupsSettingsStayWithinTheBrokersLimits(t *testing.T) {
	values, _, err := Load([]Entry{{Name: "group.share.max.heartbeat.interval.ms", Value: "50000"}})
	require.NoError(t, err)
	tooShort := map[string]string{GroupShareLockDuration.Name(): "1000"}
	require.ErrorContains(t, values.ValidateGroup(tooShort), "group.share.min.record.lock.duration.ms")
	require.Equal(t, 15*time.Second, GroupShareLockDuration.Get(values.Group(tooShort)))
	require.ErrorContains(t, values.ValidateGroup(map[string]string{GroupShareHeartbeatInterval.Name(): "45000"}), "must be below")
}
