package differential

import (
	"testing"

	"github.com/klamm-io/klamm/compat-tests/conformance"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// TestTwoDisksAgainstKafka has a pair of its own, since the shared one has one log directory.
func TestTwoDisksAgainstKafka(t *testing.T) {
	if !*enabled || *nodes > 1 {
		t.Skip("needs Java: run `make differential`")
	}
	p := pair{
		klamm: suite.StartKlammOnDisk(t, conformance.TwoDiskSettings(t.TempDir())),
		kafka: suite.StartKafka(t, 1, conformance.TwoDiskSettings(t.TempDir())),
	}
	p.kafka.CapAt(p.klamm)
	suite.Each(t, suite.Variants(conformance.TwoDiskCases(), p.klamm), func(t *testing.T, v suite.Variant) {
		testVariant(t, p, v)
	})
}
