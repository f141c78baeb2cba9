package config

import (
	"slices"
	"strings"
)

// librdkafkaNames are settings that no Java client has.
var librdkafkaNames = []string{
	"metadata.broker.list", "sasl.mechanisms", "sasl.username", "sasl.oauthbearer.client.id", "sasl.oauthbearer.config",
	"ssl.ca.location", "ssl.certificate.location",
}

// ReadClientFile reads the settings of a Java or librdkafka client. In librdkafka's files
// a backslash is an ordinary character, so a password may have one.
func ReadClientFile(path string) (map[string]string, error) {
	data, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	literal := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		name, value, _ := strings.Cut(line, "=")
		literal[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	isSet := func(name string) bool { return literal[name] != "" }
	if slices.ContainsFunc(librdkafkaNames, isSet) && !isSet(saslJAAS.Name()) && !isSet(providersName) {
		return literal, nil
	}
	entries, err := parseProperties(path, data)
	if err != nil {
		return nil, err
	}
	settings, known := map[string]string{}, providersIn(entries)
	for _, entry := range winners(entries) {
		if known[providersName] != "" {
			if entry.Value, err = known.resolve(entry); err != nil {
				return nil, err
			}
		}
		settings[entry.Name] = entry.Value
	}
	return settings, nil
}
