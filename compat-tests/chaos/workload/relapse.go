package workload

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// onRelapse is a client's logger, since nothing else tells of this: given stale metadata often
// enough, franz-go goes back to an earlier leader than it has known. That leader lacks the client's
// later records and says so, as Kafka's would. A consumer then rewinds, and a producer sends again
// in a new epoch. Neither is the cluster's doing, so the client must be ended before it asks.
type onRelapse func()

func (onRelapse) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (end onRelapse) Log(_ kgo.LogLevel, message string, _ ...any) {
	if strings.HasPrefix(message, "metadata leader epoch went backwards repeatedly") {
		end()
	}
}
