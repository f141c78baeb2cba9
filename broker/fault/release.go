package fault

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Release is what a release of Kafka offers its clients.
type Release struct {
	Name     string
	versions *kversion.Versions
}

// oldestProduceVersion is the first with record batches, the only format served.
const oldestProduceVersion = 3

func findRelease(name string) (*Release, error) {
	name = strings.TrimPrefix(name, "v")
	versions := kversion.FromString(name)
	if versions == nil {
		versions = kversion.FromString(name + ".0") // as for 0.11
	}
	if versions != nil {
		if r := (&Release{name, versions}); r.MaxVersion(kmsg.Produce.Int16()) >= oldestProduceVersion {
			return r, nil
		}
	}
	newest := strings.TrimPrefix(kversion.VersionStrings()[0], "v")
	return nil, fmt.Errorf("cannot pretend to be Kafka %.40q; name a release from 0.11 to %s, such as 2.8",
		name, newest)
}

// MaxVersion returns the release's highest version of an API, or -1 if it lacks the API.
func (r *Release) MaxVersion(key int16) int16 {
	if version, ok := r.versions.LookupMaxKeyVersion(key); ok {
		return version
	}
	return -1
}

// FeatureLevel returns the level at which a new cluster of the release runs a
// feature, or 0 if it does not.
func (r *Release) FeatureLevel(feature string) (level int16) {
	r.versions.EachFinalizedFeature(func(name string, finalized int16) {
		if name == feature {
			level = finalized
		}
	})
	return level
}

// Pretend has the cluster offer clients no more than a release of Kafka does. The
// empty name ends that.
func (s *Set) Pretend(name string) (err error) {
	var release *Release
	if name != "" {
		if release, err = findRelease(name); err != nil {
			return err
		}
	}
	s.change(func(next *Snapshot) { next.Release = release })
	return nil
}

// Pretended returns the name given to Pretend.
func (s *Set) Pretended() string {
	if current := s.Current(); current != nil && current.Release != nil {
		return current.Release.Name
	}
	return ""
}
