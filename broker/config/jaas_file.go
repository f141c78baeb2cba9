package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/jaas"
)

const (
	javaOptionsVariable = "KAFKA_OPTS"
	jaasFileOption      = "-Djava.security.auth.login.config="
	plainLoginModule    = "org.apache.kafka.common.security.plain.PlainLoginModule"
	serverSection       = "KafkaServer"
)

// jaasFile returns the path that KAFKA_OPTS names, or "".
func (env Environment) jaasFile() (path string) {
	for option := range strings.FieldsSeq(env[javaOptionsVariable]) {
		if rest, ok := strings.CutPrefix(strings.Trim(option, `"'`), jaasFileOption); ok {
			path = strings.Trim(rest, `"'=`)
		}
	}
	return path
}

// ClientJAAS returns the login module that Kafka's tools take from the file that KAFKA_OPTS names, or "".
func (env Environment) ClientJAAS() (string, error) { return env.jaasSection("KafkaClient") }

// jaasSection returns the first login module of a section, or "".
func (env Environment) jaasSection(name string) (string, error) {
	path := Environment{javaOptionsVariable: Sources{Environment: env}.javaOptions()}.jaasFile()
	if path == "" {
		return "", nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the JAAS file that %s names: %w", javaOptionsVariable, err)
	}
	modules, err := jaas.SplitFile(string(text))
	if err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	for _, m := range modules {
		if m.Section == name {
			return m.Text, nil
		}
	}
	return "", nil
}

// jaasEntries returns the logins that the environment gives other than by a
// setting. Without SASL they are not looked at, since KAFKA_OPTS may be meant for a client.
func (env Environment) jaasEntries(given []Entry) (entries []Entry, err error) {
	path := env.jaasFile()
	user, password := env[controllerUserVariable], env[controllerPasswordVariable]
	if path == "" && user == "" {
		return nil, nil
	}
	v, _, err := Load(given)
	if err != nil || !slices.ContainsFunc(append(v.Listeners(), v.toControllers), Listener.UsesSASL) {
		return nil, err
	}
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the JAAS file that %s names: %w", javaOptionsVariable, err)
		}
		if entries, err = parseJAASFile(path, string(text)); err != nil {
			return nil, err
		}
	}
	if user != "" {
		if password == "" {
			return nil, fmt.Errorf("%s needs %s", controllerUserVariable, controllerPasswordVariable)
		}
		module := fmt.Sprintf(`%s required username=%s password=%s user_%s=%[3]s;`,
			plainLoginModule, jaas.Quote(user), jaas.Quote(password), user)
		entries = append(entries, ListenerEntry(v.toControllers.Name, saslJAAS.Name(), module, controllerUserVariable))
	}
	return entries, nil
}

// parseJAASFile turns the login modules of the sections KafkaServer and
// LISTENER.KafkaServer into sasl.jaas.config settings.
func parseJAASFile(path, text string) (entries []Entry, err error) {
	modules, err := jaas.SplitFile(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	seen := map[[2]string]bool{}
	for _, m := range modules {
		listener, isServer := strings.CutSuffix(m.Section, serverSection)
		class := ClassName(strings.Fields(m.Text)[0])
		// Those two are for mechanisms that Klamm does not offer. Of one class, Kafka reads the first.
		if !isServer || class == "Krb5LoginModule" || class == "DigestLoginModule" || seen[[2]string{listener, class}] {
			continue
		}
		seen[[2]string{listener, class}] = true
		name := saslJAAS.Name()
		if listener != "" {
			name = nameForListener(strings.TrimSuffix(listener, "."), name)
		}
		if at := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name }); at >= 0 {
			entries[at].Value += " " + m.Text
		} else {
			entries = append(entries, Entry{name, m.Text, fmt.Sprintf("%s line %d", path, m.Line)})
		}
	}
	return entries, nil
}
