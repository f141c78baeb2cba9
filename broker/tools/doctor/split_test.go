package doctor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/protocol/partitioner"
)

// placed returns the sightings of keys that each of the schemes has written.
func placed(keys int, schemes ...scheme) (split, whole []sighting) {
	for i := range keys {
		key, places := tools.NewSampledKey(fmt.Appendf(nil, "user-%d", i)), map[int32]bool{}
		var seen []sighting
		for _, s := range schemes {
			if p := key.Partition(s.partitioner, s.partitions); !places[p] {
				places[p], seen = true, append(seen, sighting{key, p})
			}
		}
		if len(seen) > 1 {
			split = append(split, seen...)
		} else {
			whole = append(whole, seen...)
		}
	}
	return split, whole
}

func TestDiagnoseRecoversWhatPlacedTheKeys(t *testing.T) {
	check := func(want Cause, schemes ...scheme) {
		split, whole := placed(200, schemes...)
		cause, found := diagnose(split, whole, schemes[0].partitions)
		require.Equal(t, want, cause, "%v", schemes)
		require.ElementsMatch(t, schemes, found)
	}
	all := partitioner.All()
	for count := int32(2); count <= 16; count++ {
		for i, p := range all {
			check(MixedPartitioners, scheme{p, count}, scheme{all[(i+1)%len(all)], count})
			for before := int32(1); before < count; before++ {
				check(GrownTopic, scheme{p, count}, scheme{p, before})
			}
		}
	}
	check(GrownTopic, scheme{partitioner.CRC32, 100}, scheme{partitioner.CRC32, 12}, scheme{partitioner.CRC32, 3})
}

func TestDiagnoseInventsNoCauseForRoundRobin(t *testing.T) {
	for count := int32(2); count <= 12; count++ {
		var split []sighting
		for i := range 100 {
			key := tools.NewSampledKey(fmt.Appendf(nil, "user-%d", i))
			for p := range count {
				split = append(split, sighting{key, p})
			}
		}
		cause, _ := diagnose(split, nil, count)
		require.Equal(t, CustomPlacement, cause, "%d partitions", count)
	}
}
