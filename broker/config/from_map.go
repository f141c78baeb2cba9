package config

import (
	"maps"
	"slices"
)

// FromMap returns settings given in Go as entries, in order of name.
func FromMap(settings map[string]string, origin string) []Entry {
	entries := make([]Entry, 0, len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		entries = append(entries, Entry{Name: name, Value: settings[name], Origin: origin})
	}
	return entries
}
