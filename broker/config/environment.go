package config

import (
	"cmp"
	"slices"
	"strings"
)

// settings returns the variables that name a setting, as in the images of Apache,
// Confluent and Bitnami. An empty variable counts as unset, since that is how
// Compose passes on a missing one, except where being empty is the setting's only use.
func (env Environment) settings() []Entry {
	var entries []Entry
	for variable, value := range env {
		name, ok := settingOfVariable(variable)
		if ok && (value != "" || strings.HasSuffix(name, EndpointIdentification.Name())) {
			entries = append(entries, Entry{name, value, variable})
		}
	}
	// The environment has no order, so give it one in which KAFKA_CFG_ wins.
	rank := func(e Entry) int { return strings.Count(e.Origin, bitnamiPrefix) }
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Origin, b.Origin))
	})
	return entries
}

const bitnamiPrefix = "KAFKA_CFG_"

func settingOfVariable(variable string) (name string, ok bool) {
	if variable == "CLUSTER_ID" || variable == "KAFKA_KRAFT_CLUSTER_ID" {
		return ClusterID.Name(), true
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
	if slices.Contains(imageVariables, "KAFKA_"+variable) {
		return true
	}
	switch variable {
	case "HOME", "VERSION", "OPTS", "DEBUG", "URL", "HOST", "PORT", "BROKER", "BROKERS", "TOPIC", "TOPICS",
		"BOOTSTRAP_SERVER", "BOOTSTRAP_SERVERS", "GROUP_ID", "CLIENT_ID", "ENABLE_KRAFT",
		"CLIENT_LISTENER_NAME", "ZOOKEEPER_PROTOCOL", "TLS_TYPE":
		return true
	}
	for _, prefix := range []string{"LOG4J_", "TOOLS_LOG4J_", "JMX_", "REST_", "PORT_"} {
		if strings.HasPrefix(variable, prefix) {
			return true
		}
	}
	for _, suffix := range []string{"_OPTS", "_PORT", "SERVICE_HOST", "_TCP", "_TCP_ADDR", "_TCP_PROTO"} {
		if strings.HasSuffix(variable, suffix) {
			return true
		}
	}
	return strings.Contains(variable, "SERVICE_PORT_")
}
