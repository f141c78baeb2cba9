package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// notOffered lists the APIs, versions and finalized features of Kafka's ApiVersions reply that Klamm's lacks.
// No allowance applies to it.
func notOffered(klamm, kafka *kmsg.ApiVersionsResponse) (missing []string) {
	for _, theirs := range kafka.ApiKeys {
		if !slices.ContainsFunc(klamm.ApiKeys, func(ours kmsg.ApiVersionsResponseApiKey) bool {
			return ours.ApiKey == theirs.ApiKey && ours.MinVersion <= theirs.MinVersion && ours.MaxVersion >= theirs.MaxVersion
		}) {
			missing = append(missing, fmt.Sprintf("%s (%d) v%d-%d",
				kmsg.NameForKey(theirs.ApiKey), theirs.ApiKey, theirs.MinVersion, theirs.MaxVersion))
		}
	}
	for _, theirs := range kafka.FinalizedFeatures {
		if !slices.ContainsFunc(klamm.FinalizedFeatures, func(ours kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return ours.Name == theirs.Name && ours.MaxVersionLevel == theirs.MaxVersionLevel
		}) {
			missing = append(missing, fmt.Sprintf("%s %d", theirs.Name, theirs.MaxVersionLevel))
		}
	}
	return missing
}
