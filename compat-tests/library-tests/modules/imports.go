//go:build pins

package modules

// These imports make `go mod tidy` keep what the packages' tests need.
import (
	_ "github.com/IBM/sarama"
	_ "github.com/segmentio/kafka-go"
	_ "github.com/segmentio/kafka-go/compress"
	_ "github.com/segmentio/kafka-go/sasl"
	_ "github.com/segmentio/kafka-go/sasl/scram"
	_ "github.com/segmentio/kafka-go/topics"
	_ "github.com/twmb/franz-go/pkg/kgo"
)
