package differential

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/conformance"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

var (
	enabled   = flag.Bool("compare", false, "run the comparison, which needs `make reference`")
	kafkaAddr = flag.String("kafka", "", "compare with the Kafka at these `addresses` instead of starting one")
	selfCheck = flag.Bool("self", false, "put a second Kafka in Klamm's place, to find cases whose replies vary by themselves")
	nodes     = flag.Int("nodes", 1, "size of both clusters; above 1, only the cases that need several brokers run")
	sequences = flag.Int("sequences", 25, "number of random sequences")
	maxShrunk = flag.Int64("shrink", 3, "how many of the random sequences that differ are cut down and shown")
	firstSeed = flag.Uint64("seed", 1, "seed of the first random sequence")
)

func TestAgainstKafka(t *testing.T) {
	if !*enabled {
		t.Skip("needs Java: run `make differential`")
	}
	p := startPair(t)
	t.Run("offers", func(t *testing.T) { testOffers(t, p) })
	t.Run("scripted", func(t *testing.T) { testScripted(t, p) })
	if *nodes == 1 {
		t.Run("random", func(t *testing.T) { testRandom(t, p) })
		t.Run("restart", testRestart)
	}
}

func startPair(t *testing.T) pair {
	settings, err := suite.Settings(conformance.Cases())
	require.NoError(t, err)
	var p pair
	if *kafkaAddr == "" {
		p.kafka = suite.StartKafka(t, *nodes, settings)
	} else {
		p.kafka, err = suite.Connect(t.Context(), strings.Split(*kafkaAddr, ","))
		require.NoError(t, err)
	}
	if *selfCheck {
		p.klamm = suite.StartKafka(t, *nodes, settings)
	} else {
		p.klamm = suite.StartKlamm(t, *nodes, settings)
	}
	p.kafka.CapAt(p.klamm)
	return p
}

func testScripted(t *testing.T, p pair) {
	cases := slices.DeleteFunc(slices.Clone(conformance.Cases()), func(c suite.Case) bool {
		return !c.Compared() || (c.MinBrokers() > 1) != (*nodes > 1)
	})
	variants := suite.Variants(cases, p.klamm)
	var covered coverage
	var ran atomic.Int64
	suite.Each(t, variants, func(t *testing.T, v suite.Variant) {
		ran.Add(1)
		covered.add(testVariant(t, p, v))
	})
	t.Logf("ran %d variants of %d cases", ran.Load(), len(cases))
	if int(ran.Load()) == len(variants) && *nodes == 1 && !*selfCheck {
		assert.Empty(t, covered.gaps(p.klamm.Advertised), "Klamm advertises these, but no case sends them")
	}
}

// testVariant returns Klamm's transcript. Where Kafka cannot run the variant,
// as below its version floors, the case's own assertions are the judge.
func testVariant(t *testing.T, p pair, v suite.Variant) *suite.Transcript {
	var klamm, kafka suite.Result
	if p.kafka.Serves(v.Versions) {
		klamm, kafka = p.run(t.Context(), v)
	} else {
		klamm, kafka = suite.Run(t.Context(), p.klamm, v, suite.NewScope()), suite.Result{Status: suite.Skipped}
	}
	switch {
	case kafka.Status != suite.Skipped:
		if problems := verdict(klamm, kafka); problems != "" {
			t.Error(problems)
		}
	case klamm.Status == suite.Failed:
		t.Error(klamm.Message)
	case kafka.Message != "":
		t.Log("not compared: " + kafka.Message)
	}
	return klamm.Transcript
}

// testRandom shrinks only the first few failures, as shrinking replays a sequence many times.
func testRandom(t *testing.T, p pair) {
	var variants []suite.Variant
	seeds := map[string]uint64{}
	for i := range uint64(*sequences) {
		name := fmt.Sprint(*firstSeed + i)
		seeds[name] = *firstSeed + i
		variants = append(variants, suite.Variant{Case: suite.Case{Feature: themeOf(seeds[name]).name, Name: name}})
	}
	var played, failures, requests atomic.Int64
	var reached outcomes
	suite.Each(t, variants, func(t *testing.T, v suite.Variant) {
		th, s := themeOf(seeds[v.Name]), newSequence(seeds[v.Name])
		problems, sent := p.play(t.Context(), th, s)
		played.Add(1)
		reached.add(sent)
		requests.Add(int64(len(sent.Exchanges)))
		if problems != "" && failures.Add(1) <= *maxShrunk {
			shrink(s, func(shorter sequence) bool {
				found, transcript := p.play(t.Context(), th, shorter)
				if found != "" {
					problems, sent = found, transcript
				}
				return found != ""
			})
		}
		if problems != "" {
			for i, e := range sent.Exchanges {
				t.Logf("request %d: %s\n%s", i+1, suite.Describe(e.Request), suite.Describe(e.Response))
			}
			t.Error(problems)
		}
	})
	t.Logf("compared %d requests in %d sequences, which reached:\n%s", requests.Load(), played.Load(), &reached)
}
