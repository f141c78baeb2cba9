package tools

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

type unit struct {
	suffix string
	factor int64
}

var (
	timeUnits = []unit{{"d", 86_400_000}, {"h", 3_600_000}, {"m", 60_000}, {"s", 1000}, {"ms", 1}}
	sizeUnits = []unit{
		{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
		{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1},
	}
)

// unitsOf goes by Kafka's habit of ending a setting's name with its unit.
func unitsOf(setting string) []unit {
	switch {
	case strings.HasSuffix(setting, ".ms"):
		return timeUnits
	case strings.HasSuffix(setting, ".bytes"), strings.HasSuffix(setting, "_byte_rate"),
		strings.HasSuffix(setting, ".throttled.rate"):
		return sizeUnits
	}
	return nil
}

// ParseSetting turns a value such as 7d or 1.5GiB into the number that the named setting
// or quota takes. A value with no unit stays as it is, for the cluster to judge.
func ParseSetting(name, value string) (string, error) {
	units := unitsOf(name)
	number := strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	if units == nil || number == value {
		return value, nil
	}
	amount, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	var suffixes []string
	for _, u := range units {
		// An M could be meant as months, so a time's unit must be in lower case.
		suffix := value[len(number):]
		isUnit := suffix == u.suffix || strings.HasSuffix(u.suffix, "B") && strings.EqualFold(suffix, u.suffix)
		if total := math.Round(amount * float64(u.factor)); isUnit && err == nil && total >= 0 && total < math.MaxInt64 {
			return strconv.FormatInt(int64(total), 10), nil
		}
		suffixes = append(suffixes, u.suffix)
	}
	return "", fmt.Errorf("%s takes a number, alone or with one of %s", name, strings.Join(suffixes, ", "))
}

// FormatSetting writes a value in the first unit that holds it exactly, such as 7d, so that
// ParseSetting gives it back. Any other value stays as it is.
func FormatSetting(name, value string) string {
	if n, err := strconv.ParseInt(value, 10, 53); err == nil && n > 0 {
		for _, u := range unitsOf(name) {
			if u.factor > 1 && n%u.factor == 0 {
				return strconv.FormatInt(n/u.factor, 10) + u.suffix
			}
		}
	}
	return value
}

// looksSecret covers the secrets that a broker does not describe until they are set.
func looksSecret(setting string) bool {
	return strings.HasSuffix(setting, "password") || strings.HasSuffix(setting, "secret") ||
		strings.HasSuffix(setting, ".key") || strings.HasSuffix(setting, "jaas.config")
}
