package differential

import (
	"testing"

	compat "github.com/klamm-io/klamm/compat-tests"
	"github.com/klamm-io/klamm/compat-tests/suite"
)

func TestSecuredAgainstKafka(t *testing.T) {
	if !*enabled || *nodes > 1 || *kafkaAddr != "" || *selfCheck {
		t.Skip("runs with `make differential`, on one node of each")
	}
	p := pair{kafka: suite.StartSecuredKafka(t), klamm: suite.StartSecuredKlamm(t)}
	p.kafka.CapAt(p.klamm)
	suite.Each(t, suite.Variants(compat.SecuredCases(), p.klamm), func(t *testing.T, v suite.Variant) { testVariant(t, p, v) })
}
