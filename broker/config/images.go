package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The variables of the images of Apache, Confluent and wurstmeister that are not simply a setting's name.
const (
	advertisedVariable       = "KAFKA_ADVERTISED_LISTENERS"
	keyStoreFileVariable     = "KAFKA_SSL_KEYSTORE_FILENAME"
	trustStoreFileVariable   = "KAFKA_SSL_TRUSTSTORE_FILENAME"
	keyStoreSecretVariable   = "KAFKA_SSL_KEYSTORE_CREDENTIALS"
	trustStoreSecretVariable = "KAFKA_SSL_TRUSTSTORE_CREDENTIALS"
	keySecretVariable        = "KAFKA_SSL_KEY_CREDENTIALS"

	// CreateTopicsVariable lists topics as NAME:PARTITIONS:REPLICAS[:CLEANUP_POLICY].
	CreateTopicsVariable   = "KAFKA_CREATE_TOPICS"
	topicSeparatorVariable = "KAFKA_CREATE_TOPICS_SEPARATOR"

	outerListenerVariable = "KAFKA_ADVERTISED_PROTOCOL_NAME"
	innerListenerVariable = "KAFKA_PROTOCOL_NAME"
)

var imageVariables = []string{
	initialControllersVariable, keyStoreFileVariable, trustStoreFileVariable, keyStoreSecretVariable,
	trustStoreSecretVariable, keySecretVariable, CreateTopicsVariable, topicSeparatorVariable,
	outerListenerVariable, innerListenerVariable,
}

const secretsDir = "/etc/kafka/secrets"

// implied returns what the image and its variables suggest for settings that the user does not give.
func (s Sources) implied() (entries []Entry) {
	env := s.Environment
	if env.InContainer() {
		entries = append(entries,
			Entry{Listeners.Name(), plaintext + "://:9092", imageDefault},
			Entry{logDir.Name(), s.containerDataDir(), imageDefault},
			Entry{publishedAddress.Name(), "localhost", imageDefault})
	}
	// A malformed value is reported for the setting that it names.
	text, _ := asProperty(env[advertisedVariable])
	if advertised, err := parseListeners(splitList(strings.Trim(text, ", "))); err == nil && len(advertised) > 0 {
		var everywhere []string
		for _, l := range advertised {
			everywhere = append(everywhere, fmt.Sprintf("%s://:%d", l.Name, l.Port))
		}
		entries = append(entries, Entry{
			Listeners.Name(), strings.Join(everywhere, ","), "derived from " + advertisedVariable,
		})
	}
	return slices.Concat(entries, env.namedListeners(), env.founders())
}

// namedListeners returns the two that wurstmeister's older images make of a name and a port each.
// Without their names, a listener that was meant to have TLS would open in plaintext.
func (env Environment) namedListeners() []Entry {
	outer, inner := env[outerListenerVariable], env[innerListenerVariable]
	if outer+inner == "" || env["KAFKA_LISTENERS"]+env[advertisedVariable] != "" {
		return nil
	}
	innerPort := cmp.Or(env["KAFKA_PORT"], "9092")
	var bound, advertised []string
	add := func(name, host, port string) {
		bound, advertised = append(bound, name+"://:"+port), append(advertised, name+"://"+net.JoinHostPort(host, port))
	}
	if outer != "" {
		add(outer, env["KAFKA_ADVERTISED_HOST_NAME"], cmp.Or(env["KAFKA_ADVERTISED_PORT"], innerPort))
	}
	if inner != "" && inner != outer {
		add(inner, env["KAFKA_HOST_NAME"], innerPort)
	}
	const origin = "derived from " + outerListenerVariable + " and " + innerListenerVariable
	return []Entry{
		{Listeners.Name(), strings.Join(bound, ","), origin},
		{AdvertisedListeners.Name(), strings.Join(advertised, ","), origin},
		{interBrokerListenerName.Name(), cmp.Or(inner, outer), origin},
	}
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

// Logins returns the users of Bitnami's variables and of the format step. The one that
// brokers log in to each other with comes first.
func (env Environment) Logins() ([]Login, error) {
	env, err := env.inFull()
	if err != nil {
		return nil, err
	}
	ofVariables, variablesErr := env.bitnamiLogins()
	ofFormat, formatErr := env.formatLogins()
	return append(ofVariables, ofFormat...), errors.Join(variablesErr, formatErr)
}
