package differential

import (
	"testing"

	"github.com/klamm-io/klamm/compat-tests/conformance"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func TestSecuredAgainstKafka(t *testing.T) {
	if !*enabled || *nodes > 1 || *kafkaAddr != "" || *selfCheck {
		t.Skip("runs with `make differential`, on one node of each")
	}
	p := pair{kafka: suite.StartSecuredKafka(t), klamm: suite.StartSecuredKlamm(t)}
	p.kafka.CapAt(p.klamm)
	suite.Each(t, suite.Variants(conformance.SecuredCases(), p.klamm), func(t *testing.T, v suite.Variant) { testVariant(t, p, v) })
}
