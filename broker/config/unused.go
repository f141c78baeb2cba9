package config

import (
	"fmt"
	"slices"
	"strings"
)

// A treatment is what happens when a Kafka setting that Klamm does not honour is set.
type treatment int

const (
	noticed treatment = iota // nothing that a client can see depends on it
	warned                   // it asks for behaviour that Klamm lacks
	refused                  // running without it would be unsafe
)

// unused is a family of Kafka's settings that Klamm does not honour.
type unused struct {
	treatment treatment
	reason    string
	names     []string
	harmless  string // the value, if any, that asks for what Klamm does anyway
	alterable bool   // Kafka changes them while it runs, so tools expect that to succeed
	secret    bool
}

// findUnused returns the family of a name, which may be given for one listener
// (listener.name.NAME.*) and for one mechanism on it.
func findUnused(name string) *unused {
	rest, perListener := strings.CutPrefix(name, "listener.name.")
	for i := range unusedSettings {
		if slices.ContainsFunc(unusedSettings[i].names, func(known string) bool {
			return name == known || perListener && strings.HasSuffix(rest, "."+known)
		}) {
			return &unusedSettings[i]
		}
	}
	return nil
}

func (u *unused) isHarmless(value string) bool {
	return value == "" || strings.EqualFold(value, u.harmless)
}

// reviewUndefined judges the entries that no definition covers. It never shows
// their values, which may be passwords.
func reviewUndefined(entries []Entry) (notices []Notice, refusals []error) {
	var needless []string
	for _, entry := range entries {
		family := findUnused(entry.Name)
		vendor, _, _ := strings.Cut(entry.Name, ".")
		switch {
		case family == nil && (vendor == "confluent" || vendor == "zookeeper"):
			needless = append(needless, printable(entry.Name))
		case family == nil:
			notices = append(notices, Notice{
				true,
				fmt.Sprintf("unknown setting %.100q (%s) is ignored%s",
					entry.Name, entry.Origin, suggestBroker(entry.Name)),
			})
		case family.treatment == noticed || family.isHarmless(entry.Value):
			needless = append(needless, printable(entry.Name))
		case family.treatment == warned:
			notices = append(notices, Notice{
				true, fmt.Sprintf("%s (%s) is ignored: %s", printable(entry.Name), entry.Origin, family.reason),
			})
		default:
			refusals = append(refusals, fmt.Errorf("%s (%s) cannot be honoured: %s; remove it to run without",
				printable(entry.Name), entry.Origin, family.reason))
		}
	}
	if len(needless) > 0 {
		notices = append(notices, Notice{
			false, "these Kafka settings have no effect in Klamm: " + strings.Join(needless, ", "),
		})
	}
	return notices, refusals
}

// printable quotes a name if it has anything in it that a setting's name would not.
func printable(name string) string {
	if madeOf(name, "._-") {
		return name
	}
	return fmt.Sprintf("%.100q", name)
}

func validateUndefinedDynamic(name, value string) error {
	family := findUnused(name)
	switch {
	case family == nil:
		return nil
	case family.treatment == refused && !family.isHarmless(value):
		return fmt.Errorf("%s cannot be honoured: %s", printable(name), family.reason)
	case !family.alterable:
		return errReadOnly(printable(name))
	}
	return nil
}

// WhyIgnored returns the reason for which the start would warn of a setting, or "".
func WhyIgnored(name, value string) string {
	if family := findUnused(name); family != nil && family.treatment == warned && !family.isHarmless(value) {
		return family.reason
	}
	return ""
}

func suggestBroker(name string) string {
	if d := topicKind.byName[name]; d != nil && len(d.fallbacks) > 0 {
		return "; that is a topic's setting, and the default for all topics is " + d.fallbacks[0].from.name
	}
	return didYouMean(name, func(yield func(string) bool) {
		for _, d := range brokerSettings.all {
			if !yield(d.name) {
				return
			}
		}
		for _, family := range unusedSettings {
			for _, known := range family.names {
				if !yield(known) {
					return
				}
			}
		}
	})
}
