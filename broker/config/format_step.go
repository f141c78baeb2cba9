package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Kafka's images run kafka-storage format before the first start. Klamm has no such step,
// and takes from its arguments what the settings do not say: the controllers and the first users.
const (
	formatVariable             = "STORAGE_FORMAT_ARGS"
	initialControllersVariable = "KAFKA_INITIAL_CONTROLLERS"
)

// formatOption returns each value of an option, which may be quoted.
func (env Environment) formatOption(long, short string) (values []string) {
	if env[formatVariable] == "" {
		return nil
	}
	option := regexp.MustCompile(`(?:^|\s)(?:--` + long + `|-` + short + `)[=\s]+['"]?([^\s\[]*\[.*?\]|[^\s'"]+)`)
	for _, found := range option.FindAllStringSubmatch(env[formatVariable], -1) {
		values = append(values, found[1])
	}
	return values
}

// founders returns the settings for --initial-controllers and --standalone.
func (env Environment) founders() []Entry {
	controllers, origin := env[initialControllersVariable], initialControllersVariable
	if given := env.formatOption("initial-controllers", "I"); len(given) > 0 {
		controllers, origin = given[len(given)-1], formatVariable
	}
	if controllers != "" {
		return []Entry{{InitialControllers.Name(), controllers, "derived from " + origin}}
	}
	if words := strings.Fields(env[formatVariable]); slices.Contains(words, "--standalone") || slices.Contains(words, "-s") {
		return []Entry{{QuorumStandalone.Name(), "true", "derived from " + formatVariable}}
	}
	return nil
}

// formatLogins reads each --add-scram MECHANISM=[name=NAME,password=PASSWORD].
func (env Environment) formatLogins() (logins []Login, err error) {
	for _, credential := range env.formatOption("add-scram", "S") {
		_, list, _ := strings.Cut(strings.TrimSuffix(credential, "]"), "[")
		fields := map[string]string{}
		for _, field := range splitList(list) {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = strings.Trim(value, `"`)
		}
		if fields["name"] == "" || fields["password"] == "" {
			return nil, errors.New("--add-scram in the format step needs MECHANISM=[name=NAME,password=PASSWORD]")
		}
		logins = append(logins, Login{fields["name"], fields["password"]})
	}
	return logins, nil
}
