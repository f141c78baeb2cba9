package differential

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

type apiVersion struct {
	key     kmsg.Key
	version int16
}

// coverage notes the API versions that cases have sent. It is safe for concurrent use.
type coverage struct {
	mu   sync.Mutex
	seen map[apiVersion]bool
}

func (c *coverage) add(tr *suite.Transcript) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[apiVersion]bool{}
	}
	for _, e := range tr.Exchanges {
		c.seen[apiVersion{kmsg.Key(e.Request.Key()), e.Request.GetVersion()}] = true
	}
}

// gaps lists the advertised versions that no case has sent.
func (c *coverage) gaps(advertised map[kmsg.Key]suite.Range) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var gaps []string
	for _, key := range slices.Sorted(maps.Keys(advertised)) {
		for version := advertised[key].Min; version <= advertised[key].Max; version++ {
			if !c.seen[apiVersion{key, version}] {
				gaps = append(gaps, fmt.Sprintf("%s v%d", key.Name(), version))
			}
		}
	}
	return gaps
}
