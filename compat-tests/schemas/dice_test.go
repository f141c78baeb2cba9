// Package schemas tests the registry's verdicts against other implementations, on random pairs of schemas.
package schemas

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the random schemas")
	pairs     = flag.Int("pairs", 500, "how many pairs each property is tested on")
	javaPairs = flag.Int("java-pairs", 0, "compare so many Avro pairs with Java; make schemas-avro installs what that needs")
)

// dice makes the choices of a generator. Two unrelated schemas hardly ever fit each other, so the second of
// a pair comes from the same throws as the first, of which a few are thrown again. A throw is keyed by its
// place in the schema, so a changed one leaves all the others alone.
type dice struct {
	place uint64
	// Unless change is 0, one throw in changeOdds depends on it.
	change uint64
}

const changeOdds = 14

// pairOfDice returns the dice for a reader and a writer.
func pairOfDice(number int) (dice, dice) {
	place := rand.NewPCG(*seed, uint64(number)).Uint64()
	if number%2 == 0 {
		return dice{place, place | 1}, dice{place, 0}
	}
	return dice{place, 0}, dice{place, place | 1}
}

// at returns the dice for a part.
func (d dice) at(part string) dice {
	for _, b := range []byte(part + "/") {
		d.place = rand.NewPCG(d.place, uint64(b)).Uint64()
	}
	return d
}

func (d dice) throw(what string, sides int) int {
	place := d.at(what).place
	if again := rand.NewPCG(place, d.change); d.change != 0 && again.Uint64()%changeOdds == 0 {
		place = again.Uint64()
	}
	return int(place >> 8 % uint64(sides))
}

func (d dice) oneIn(odds int, what string) bool { return d.throw(what, odds) == 0 }

func pick[T any](d dice, what string, choices ...T) T { return choices[d.throw(what, len(choices))] }

type object = map[string]any

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func parse(t *testing.T, format schema.Format, text string) schema.Schema {
	parsed, err := schema.Parse(schema.Source{Format: format, Text: text})
	require.NoError(t, err, text)
	return parsed
}
