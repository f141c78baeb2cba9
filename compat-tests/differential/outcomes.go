package differential

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// outcomes counts, for each API, the replies that had an error code or showed a state. By it
// one sees how deep the random sequences get. It is safe for concurrent use.
type outcomes struct {
	mu     sync.Mutex
	counts map[string]map[string]int
}

func (o *outcomes) add(tr *suite.Transcript) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[string]map[string]int{}
	}
	for _, e := range tr.Exchanges {
		api, found := kmsg.NameForKey(e.Request.Key()), map[string]bool{}
		if o.counts[api] == nil {
			o.counts[api] = map[string]int{}
		}
		if e.Response != nil && suite.FirstError(e.Response) == nil {
			found["OK"] = true
		}
		findOutcomes("", reflect.ValueOf(e.Response), found)
		for outcome := range found {
			o.counts[api][outcome]++
		}
	}
}

func findOutcomes(name string, v reflect.Value, found map[string]bool) {
	switch v = reflect.Indirect(v); {
	case !v.IsValid() || v.IsZero():
	case strings.HasSuffix(name, "ErrorCode"):
		found[kerr.TypedErrorForCode(int16(v.Int())).Message] = true
	case name == "State" || name == "GroupState" || name == "DeliveryCount":
		found[fmt.Sprintf("%s=%v", name, v)] = true
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		if v.Len() > 0 && name == "AbortedTransactions" {
			found[name] = true
		}
		for i := range v.Len() {
			findOutcomes("", v.Index(i), found)
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				findOutcomes(field.Name, value, found)
			}
		}
	}
}

// String has a line for each API.
func (o *outcomes) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var lines []string
	for _, api := range slices.Sorted(maps.Keys(o.counts)) {
		var counted []string
		for _, outcome := range slices.Sorted(maps.Keys(o.counts[api])) {
			counted = append(counted, fmt.Sprintf("%s %d", outcome, o.counts[api][outcome]))
		}
		lines = append(lines, api+": "+strings.Join(counted, ", "))
	}
	return strings.Join(lines, "\n")
}
