package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A valueType pairs the type that clients are told with the Go type that the
// broker reads. Parsed values are int64, float64, bool, string or []string.
type valueType[T any] struct {
	wire    kmsg.ConfigType
	convert func(any) T
}

var (
	boolType     = valueType[bool]{kmsg.ConfigTypeBoolean, as[bool]}
	stringType   = valueType[string]{kmsg.ConfigTypeString, as[string]}
	listType     = valueType[[]string]{kmsg.ConfigTypeList, as[[]string]}
	doubleType   = valueType[float64]{kmsg.ConfigTypeDouble, as[float64]}
	longType     = valueType[int64]{kmsg.ConfigTypeLong, as[int64]}
	intType      = valueType[int]{kmsg.ConfigTypeInt, asInt}
	shortType    = valueType[int]{kmsg.ConfigTypeShort, asInt}
	intMillis    = durationType(kmsg.ConfigTypeInt, time.Millisecond)
	longMillis   = durationType(kmsg.ConfigTypeLong, time.Millisecond)
	longSeconds  = durationType(kmsg.ConfigTypeLong, time.Second)
	intMinutes   = durationType(kmsg.ConfigTypeInt, time.Minute)
	integerWidth = map[kmsg.ConfigType]int{kmsg.ConfigTypeShort: 16, kmsg.ConfigTypeInt: 32, kmsg.ConfigTypeLong: 64}
)

// longestDuration stands in for "never". It leaves room to add it to a time or
// to another duration without overflow.
const longestDuration = 100 * 365 * 24 * time.Hour

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func asInt(value any) int { return int(as[int64](value)) }

func durationType(wire kmsg.ConfigType, unit time.Duration) valueType[time.Duration] {
	return valueType[time.Duration]{wire, func(value any) time.Duration {
		limit := int64(longestDuration / unit)
		return time.Duration(max(-limit, min(limit, as[int64](value)))) * unit
	}}
}

func parseValue(wire kmsg.ConfigType, text string) (any, error) {
	switch wire {
	case kmsg.ConfigTypeBoolean:
		if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
			return isTrue, nil
		}
		return nil, errors.New("must be true or false")
	case kmsg.ConfigTypeShort, kmsg.ConfigTypeInt, kmsg.ConfigTypeLong:
		return parseInteger(text, integerWidth[wire])
	case kmsg.ConfigTypeDouble:
		// Java allows a type suffix, as in 0.5d.
		if n := len(text) - 1; n > 0 && strings.ContainsRune("dDfF", rune(text[n])) {
			text = text[:n]
		}
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || strings.Contains(text, "_") {
			return nil, errors.New("must be a number, such as 0.5")
		}
		return number, nil
	case kmsg.ConfigTypeList:
		return splitList(text), nil
	default:
		return text, nil
	}
}

func parseInteger(text string, bits int) (any, error) {
	number, err := strconv.ParseInt(text, 10, bits)
	if errors.Is(err, strconv.ErrRange) {
		return nil, fmt.Errorf("does not fit in %d bits (the limit is %d)", bits, number)
	}
	if err != nil {
		return nil, errors.New("must be a whole number, without unit or separators")
	}
	return number, nil
}

// splitList returns the trimmed items of a comma-separated list.
func splitList(text string) []string {
	if text == "" {
		return []string{}
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

func withoutRepeats(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// formatValue spells a parsed value as Kafka describes it, nil for null.
func formatValue(value any) *string {
	switch typed := value.(type) {
	case nil:
		return nil
	case []string:
		return new(strings.Join(typed, ","))
	case float64:
		return new(formatDouble(typed))
	default:
		return new(fmt.Sprint(typed))
	}
}

// formatDouble follows Java: always a fraction, and an exponent outside [1e-3, 1e7).
func formatDouble(number float64) string {
	format := byte('f')
	if size := math.Abs(number); size != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(number, format, -1, 64), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if !scientific {
		return digits
	}
	power, _ := strconv.Atoi(exponent)
	return digits + "E" + strconv.Itoa(power)
}

// checked returns an option that adds one check on values of type T.
func checked[T any](allowed string, test func(T) error) option {
	return func(d *definition) {
		d.checks = append(d.checks, check{allowed, func(value any) error { return test(value.(T)) }})
	}
}

// satisfying is checked for a test that has nothing to add to what is allowed.
func satisfying[T any](allowed string, ok func(T) bool) option {
	return checked(allowed, func(value T) error {
		if !ok(value) {
			return errors.New("must be " + allowed)
		}
		return nil
	})
}

func atLeast(low int64) option {
	return satisfying("at least "+strconv.FormatInt(low, 10), func(n int64) bool { return n >= low })
}

func between(low, high int64) option {
	allowed := "from " + strconv.FormatInt(low, 10) + " to " + strconv.FormatInt(high, 10)
	return satisfying(allowed, func(n int64) bool { return low <= n && n <= high })
}

func oneOf(choices ...string) option {
	return satisfying("one of "+strings.Join(choices, ", "), func(s string) bool { return slices.Contains(choices, s) })
}

func listOf(choices ...string) option {
	return satisfying("a list of "+strings.Join(choices, ", "), func(items []string) bool {
		return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(choices, item) })
	})
}

// onlyFalse refuses to turn on a feature that Klamm does not have.
func onlyFalse(feature string) option {
	return checked("false", func(on bool) error {
		if on {
			return errors.New("must be false, as Klamm has no " + feature)
		}
		return nil
	})
}

var (
	fraction = satisfying("from 0 to 1", func(n float64) bool { return 0 <= n && n <= 1 })
	notEmpty = checked("", func(items []string) error {
		if len(items) == 0 {
			return errors.New("must not be empty")
		}
		return nil
	})
	noBlankItems = checked("", func(items []string) error {
		if slices.Contains(items, "") {
			return errors.New("has an empty item; remove the stray comma")
		}
		return nil
	})
)
