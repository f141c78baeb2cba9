package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// settings returns the variables that name a setting, as in the images of Apache,
// Confluent and Bitnami. An empty variable counts as unset, since that is how
// Compose passes on a missing one, except where being empty is the setting's only use.
func (env Environment) settings() (entries []Entry, err error) {
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		name, ok := env.settingOf(variable)
		if !ok || env[variable] == "" && !strings.HasSuffix(name, EndpointIdentification.Name()) {
			continue
		}
		value, fault := asProperty(env[variable])
		if fault != nil {
			err = errors.Join(err, fmt.Errorf("%s %w", printable(variable), fault))
		}
		entries = append(entries, Entry{name, value, variable})
	}
	// The environment has no order, so give it one in which KAFKA_CFG_ wins.
	rank := func(e Entry) int { return strings.Count(e.Origin, bitnamiPrefix) }
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(rank(a), rank(b)) })
	return entries, err
}

// asProperty reads a variable's value as Kafka does once an image has written it into a
// properties file: a backslash continues a line or starts an escape. Windows has no such
// images, and its paths are full of backslashes.
func asProperty(value string) (string, error) {
	if runtime.GOOS == "windows" {
		return value, nil
	}
	var logical strings.Builder
	lines := strings.Split(strings.ReplaceAll(value, "\r\n", "\n"), "\n")
	for i, line := range lines {
		if !continues(line) {
			logical.WriteString(line + "\n")
			continue
		}
		logical.WriteString(strings.TrimSuffix(strings.TrimRight(line, blanks), `\`))
		if i+1 < len(lines) {
			lines[i+1] = strings.TrimLeft(lines[i+1], blanks)
		}
	}
	return unescape(strings.TrimSpace(logical.String()))
}

// respellForListeners mends the names that variables give for one listener. In
// KAFKA_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH, the first underscore after SASL is not a dot.
func respellForListeners(entries []Entry, env Environment) {
	listeners := slices.Clone(securityProtocols)
	for _, item := range splitList(lastValue(entries, listenerProtocols.Name())) {
		name, _, _ := strings.Cut(item, ":")
		listeners = append(listeners, strings.TrimSpace(name))
	}
	dotted := strings.NewReplacer("_", ".", "-", ".")
	for i := range entries {
		entry := &entries[i]
		if _, isVariable := env[entry.Origin]; !isVariable || !strings.HasPrefix(entry.Name, listenerPrefix) {
			continue
		}
		entry.Name = strings.Replace(entry.Name, ".scram.sha.", ".scram-sha-", 1)
		for _, listener := range listeners {
			rest, ok := strings.CutPrefix(entry.Name, nameForListener(dotted.Replace(listener), ""))
			mended := nameForListener(listener, rest)
			if ok && (perListenerDefinition(mended) != nil || findUnused(mended) != nil) {
				entry.Name = mended
			}
		}
	}
}

const bitnamiPrefix = "KAFKA_CFG_"

func (env Environment) settingOf(variable string) (name string, ok bool) {
	switch variable {
	case "CLUSTER_ID", "KAFKA_KRAFT_CLUSTER_ID":
		return ClusterID.Name(), true
	case "KAFKA_ADVERTISED_PORT":
		return advertisedPort.Name(), true
	case "KAFKA_PORT": // to Kubernetes it is a URL, and since ZooKeeper's days it is meant for clients
		return portNumber.Name(), env["KAFKA_ZOOKEEPER_CONNECT"] != "" && !strings.Contains(env[variable], ":")
	}
	rest, ok := strings.CutPrefix(variable, bitnamiPrefix)
	if !ok {
		if rest, ok = strings.CutPrefix(variable, "KAFKA_"); !ok || isNoSetting(rest) {
			return "", false
		}
	}
	return strings.NewReplacer("___", "-", "__", "_", "_", ".").Replace(strings.ToLower(rest)), rest != ""
}

// isNoSetting recognizes, without their prefix, the variables that belong to
// Kafka's scripts, to its images, to client programs and to Kubernetes' service links.
func isNoSetting(variable string) bool {
	if slices.Contains(imageVariables, "KAFKA_"+variable) || slices.Contains(bitnamiVariables, "KAFKA_"+variable) {
		return true
	}
	switch variable {
	case "HOME", "VERSION", "OPTS", "DEBUG", "URL", "HOST", "PORT", "BROKER", "BROKERS", "TOPIC", "TOPICS",
		"BOOTSTRAP_SERVER", "BOOTSTRAP_SERVERS", "GROUP_ID", "CLIENT_ID", "ENABLE_KRAFT", "CLIENT_LISTENER_NAME",
		"SKIP_KRAFT_STORAGE_INIT", "DATA_DIRS":
		return true
	}
	for _, prefix := range []string{"LOG4J_", "TOOLS_LOG4J_", "JMX_", "REST_", "PORT_"} {
		if strings.HasPrefix(variable, prefix) {
			return true
		}
	}
	if strings.HasPrefix(variable, "TLS_") && strings.HasSuffix(variable, "_CLIENT_AUTH") {
		return true
	}
	for _, suffix := range []string{"_OPTS", "_PORT", "SERVICE_HOST", "_TCP", "_TCP_ADDR", "_TCP_PROTO"} {
		if strings.HasSuffix(variable, suffix) {
			return true
		}
	}
	return strings.Contains(variable, "SERVICE_PORT_")
}
