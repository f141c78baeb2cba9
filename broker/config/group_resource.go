package config

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

var groupKind = defineKind(kmsg.ConfigResourceTypeGroupConfig, "group", kmsg.ConfigSourceGroupConfig)

// groupLimit is the range that the broker allows a group's setting.
type groupLimit struct{ low, high *definition }

var groupLimits = map[*definition]groupLimit{}

// within keeps a group's setting between two broker settings. Either may be nil.
func within[T any](low, high *Setting[T]) option {
	var limit groupLimit
	if low != nil {
		limit.low = low.def
	}
	if high != nil {
		limit.high = high.def
	}
	return func(d *definition) { groupLimits[d] = limit }
}

func (l groupLimit) at(v *Values) (low, high int64) {
	low, high = math.MinInt64, math.MaxInt64
	if l.low != nil {
		low = as[int64](v.parsed[l.low.index])
	}
	if l.high != nil {
		high = as[int64](v.parsed[l.high.index])
	}
	return low, high
}

// groupOrder is a pair of a group's settings of which the first must be the smaller.
type groupOrder struct{ small, large *definition }

var groupOrders []groupOrder

// above requires a group's setting to be larger than another.
func above[T any](small *ResourceSetting[T]) option {
	return func(d *definition) { groupOrders = append(groupOrders, groupOrder{small.def, d}) }
}

// Group returns the settings of a group that has these of its own. A value
// outside the broker's present limits counts as the nearest one within them.
func (v *Values) Group(overrides map[string]string) *ResourceValues {
	if len(overrides) == 0 {
		return &ResourceValues{kind: groupKind, broker: v}
	}
	given := &ResourceValues{kind: groupKind, broker: v, overrides: overrides}
	limited := make(map[string]string, len(overrides))
	for name, text := range overrides {
		limited[name] = text
		if limit, ok := groupLimits[groupKind.byName[name]]; ok {
			low, high := limit.at(v)
			limited[name] = *formatValue(min(max(as[int64](given.value(groupKind.byName[name])), low), high))
		}
	}
	return &ResourceValues{kind: groupKind, broker: v, overrides: limited}
}

// ValidateGroup checks the whole set of a group's own settings.
func (v *Values) ValidateGroup(configs map[string]string) error {
	if err := groupKind.validate(configs); err != nil {
		return err
	}
	given := &ResourceValues{kind: groupKind, broker: v, overrides: configs}
	for _, d := range groupKind.all {
		limit, isLimited := groupLimits[d]
		if _, isSet := configs[d.name]; !isSet || !isLimited {
			continue
		}
		low, high := limit.at(v)
		switch value := as[int64](given.value(d)); {
		case value < low:
			return protocol.Errorf(kerr.InvalidConfig, "%s=%d must be at least %d (%s)", d.name, value, low, limit.low.name)
		case value > high:
			return protocol.Errorf(kerr.InvalidConfig, "%s=%d must be at most %d (%s)", d.name, value, high, limit.high.name)
		}
	}
	for _, order := range groupOrders {
		if as[int64](given.value(order.small)) >= as[int64](given.value(order.large)) {
			return protocol.Errorf(kerr.InvalidConfig, "%s must be below %s", order.small.name, order.large.name)
		}
	}
	return nil
}
