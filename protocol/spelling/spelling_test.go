package spelling_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klamm-io/klamm/protocol/spelling"
)

func TestNearest(t *testing.T) {
	known := []string{
		"orders", "orders-archive", "log.dirs", "log.dir", "OffsetFetch", "NOT_LEADER_OR_FOLLOWER", "eu2", "eu1",
	}
	for name, want := range map[string]string{
		"odrers":        "orders",
		"order":         "orders",
		"orders-a":      "orders",
		"orders-arc":    "orders-archive",
		"LOG_DIRS":      "log.dirs",
		"offset-fech":   "OffsetFetch",
		"NOT_LEADER":    "NOT_LEADER_OR_FOLLOWER",
		"eu3":           "eu1",
		"us1":           "",
		"ord":           "",
		"payments":      "",
		"":              "",
		"orders" + long: "",
	} {
		assert.Equal(t, want, spelling.Nearest(name, slices.Values(known)), name)
	}
}

var long = strings.Repeat("-", 300)
