package protocol

import "github.com/twmb/franz-go/pkg/kerr"

// The topics in which coordinators keep their state.
const (
	OffsetsTopic          = "__consumer_offsets"
	TransactionStateTopic = "__transaction_state"
	ShareStateTopic       = "__share_group_state"
)

// maxTopicNameBytes leaves room for a dash and a partition number in a file name of 255.
const maxTopicNameBytes = 249

// IsInternalTopic reports whether only coordinators may write to the topic.
func IsInternalTopic(name string) bool {
	return name == OffsetsTopic || name == TransactionStateTopic || name == ShareStateTopic
}

// ValidateTopicName returns INVALID_TOPIC_EXCEPTION unless Kafka accepts the
// name. A valid name is safe to use in a path.
func ValidateTopicName(name string) error {
	switch {
	case name == "":
		return Errorf(kerr.InvalidTopicException, "a topic name cannot be empty")
	case name == "." || name == "..":
		return Errorf(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > maxTopicNameBytes:
		return Errorf(kerr.InvalidTopicException,
			"the topic name has %d characters; the limit is %d", len(name), maxTopicNameBytes)
	}
	for _, c := range name {
		isLetter := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
		isLegal := isLetter || c >= '0' && c <= '9' || c == '.' || c == '_' || c == '-'
		if !isLegal {
			return Errorf(kerr.InvalidTopicException,
				"the topic name %q contains %q; use only ASCII letters, digits, '.', '_' and '-'", name, c)
		}
	}
	return nil
}
