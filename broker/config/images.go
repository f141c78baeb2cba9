package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The variables of Kafka's container images that are not simply a setting's name.
const (
	advertisedVariable         = "KAFKA_ADVERTISED_LISTENERS"
	advertisedHostVariable     = "KAFKA_ADVERTISED_HOST_NAME"
	advertisedPortVariable     = "KAFKA_ADVERTISED_PORT"
	initialControllersVariable = "KAFKA_INITIAL_CONTROLLERS"
	keyStoreFileVariable       = "KAFKA_SSL_KEYSTORE_FILENAME"
	trustStoreFileVariable     = "KAFKA_SSL_TRUSTSTORE_FILENAME"
	keyStoreSecretVariable     = "KAFKA_SSL_KEYSTORE_CREDENTIALS"
	trustStoreSecretVariable   = "KAFKA_SSL_TRUSTSTORE_CREDENTIALS"
	keySecretVariable          = "KAFKA_SSL_KEY_CREDENTIALS"
	clientUsersVariable        = "KAFKA_CLIENT_USERS"
	clientPasswordsVariable    = "KAFKA_CLIENT_PASSWORDS"
	brokerUserVariable         = "KAFKA_INTER_BROKER_USER"
	brokerPasswordVariable     = "KAFKA_INTER_BROKER_PASSWORD"
	controllerUserVariable     = "KAFKA_CONTROLLER_USER"
	controllerPasswordVariable = "KAFKA_CONTROLLER_PASSWORD"

	// CreateTopicsVariable lists topics as NAME:PARTITIONS:REPLICAS[:CLEANUP_POLICY].
	CreateTopicsVariable   = "KAFKA_CREATE_TOPICS"
	topicSeparatorVariable = "KAFKA_CREATE_TOPICS_SEPARATOR"
)

var imageVariables = []string{
	advertisedHostVariable, advertisedPortVariable, initialControllersVariable,
	keyStoreFileVariable, trustStoreFileVariable, keyStoreSecretVariable, trustStoreSecretVariable, keySecretVariable,
	clientUsersVariable, clientPasswordsVariable, brokerUserVariable, brokerPasswordVariable,
	controllerUserVariable, controllerPasswordVariable, CreateTopicsVariable, topicSeparatorVariable,
}

const secretsDir = "/etc/kafka/secrets"

// implied returns what the variables suggest for settings that the user does not give.
func (env Environment) implied() (entries []Entry) {
	if env.InContainer() {
		const origin = "the image's default"
		entries = append(entries,
			Entry{Listeners.Name(), plaintext + "://:9092", origin},
			Entry{logDir.Name(), "/var/lib/kafka/data", origin},
			Entry{publishedAddress.Name(), "localhost", origin})
	}
	if host := env[advertisedHostVariable]; host != "" {
		address := plaintext + "://" + host + ":" + cmp.Or(env[advertisedPortVariable], "9092")
		entries = append(entries, Entry{AdvertisedListeners.Name(), address, advertisedHostVariable})
	}
	// A malformed value is reported for the setting that it names.
	if advertised, err := parseListeners(splitList(env[advertisedVariable])); err == nil && len(advertised) > 0 {
		var everywhere []string
		for _, l := range advertised {
			everywhere = append(everywhere, fmt.Sprintf("%s://:%d", l.Name, l.Port))
		}
		entries = append(entries, Entry{
			Listeners.Name(), strings.Join(everywhere, ","), "derived from " + advertisedVariable,
		})
	}
	if controllers := env[initialControllersVariable]; controllers != "" {
		voters := splitList(controllers)
		for i, voter := range voters { // ID@HOST:PORT:DIRECTORY_ID
			voters[i] = voter[:max(strings.LastIndex(voter, ":"), 0)]
		}
		entries = append(entries, Entry{
			QuorumVoters.Name(), strings.Join(voters, ","), "derived from " + initialControllersVariable,
		})
	}
	return entries
}

// secretFiles returns the TLS settings that are given as the names of mounted files.
func (env Environment) secretFiles(root string) (entries []Entry, err error) {
	for _, secret := range []struct {
		variable string
		setting  *Setting[string]
		isPath   bool
	}{
		{keyStoreFileVariable, KeyStoreLocation, true},
		{trustStoreFileVariable, TrustStoreLocation, true},
		{keyStoreSecretVariable, KeyStorePassword, false},
		{trustStoreSecretVariable, TrustStorePassword, false},
		{keySecretVariable, KeyPassword, false},
	} {
		if env[secret.variable] == "" {
			continue
		}
		value := filepath.Join(root+secretsDir, env[secret.variable])
		if !secret.isPath {
			content, err := os.ReadFile(value)
			if err != nil { // which is left out: the variable may hold the password itself
				return nil, fmt.Errorf("%s must name a readable file in %s that holds the password",
					secret.variable, secretsDir)
			}
			value = string(content)
		}
		entries = append(entries, Entry{secret.setting.Name(), value, secret.variable})
	}
	return entries, nil
}

// TopicsToCreate returns the items of CreateTopicsVariable.
func (env Environment) TopicsToCreate() (items []string) {
	separator := ","
	if given, ok := env[topicSeparatorVariable]; ok && given != "" {
		separator = strings.NewReplacer(`$'\n'`, "\n", `\n`, "\n").Replace(given) // as a shell would read it
	}
	for line := range strings.Lines(env[CreateTopicsVariable]) {
		for item := range strings.SplitSeq(line, separator) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// Login is a user's name and password.
type Login struct{ Name, Password string }

// Logins returns the users of Bitnami's variables. The one that brokers log in
// to each other with comes first.
func (env Environment) Logins() (logins []Login, err error) {
	for _, pair := range [][2]string{
		{brokerUserVariable, brokerPasswordVariable}, {clientUsersVariable, clientPasswordsVariable},
	} {
		if env[pair[0]] == "" {
			continue
		}
		names, passwords := []string{env[pair[0]]}, []string{env[pair[1]]}
		if pair[0] == clientUsersVariable {
			names, passwords = splitList(names[0]), splitList(passwords[0])
		}
		if len(names) != len(passwords) || slices.Contains(names, "") || slices.Contains(passwords, "") {
			return nil, fmt.Errorf("%s needs one password for each name in %s", pair[1], pair[0])
		}
		for i := range names {
			logins = append(logins, Login{names[i], passwords[i]})
		}
	}
	return logins, nil
}
