package config

import (
	"slices"
	"strings"
)

// The origins of the listener settings that Klamm makes up itself.
const (
	imageDefault      = "the image's default"
	FromListenFlag    = "--listen"
	FromBrokersFlag   = "--brokers"
	FromSecurityFlags = "--user or --tls"
	fromMeeting       = "the meeting in ZooKeeper"
)

func (e Entry) isMadeUp() bool {
	ours := []string{imageDefault, FromListenFlag, FromBrokersFlag, FromSecurityFlags, fromMeeting}
	return slices.Contains(ours, e.Origin)
}

// IsSpelledOut reports whether the operator chose a listener's protocol: in the protocol
// map, or by naming the listener after it. Such a choice is honoured as Kafka honours
// it, while a protocol that is only a default must never open a way around a login.
func (v *Values) IsSpelledOut(listener string) bool {
	if listener == meetingListener && v.Origin(controllerListenerNames.Name()) == fromMeeting {
		listener = v.interBroker // whose protocol it has
	}
	return slices.Contains(v.spelledOut, listener)
}

func spelledOutListeners(entries []Entry, p providers) (names []string) {
	for _, entry := range slices.Backward(winners(slices.DeleteFunc(slices.Clone(entries), Entry.isMadeUp))) {
		isMap := entry.Name == listenerProtocols.Name()
		if !isMap && entry.Name != Listeners.Name() {
			continue
		}
		value, _ := p.resolve(entry) // Load reports the faults of those that are in force
		for _, item := range splitList(strings.ToUpper(value)) {
			name, _, _ := strings.Cut(item, ":")
			if name = strings.TrimSpace(name); isMap || slices.Contains(securityProtocols, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// checkControllerIsMapped refuses to guess plaintext for the controllers of a node that
// secures another listener: whoever reaches them can rewrite the cluster's metadata.
func (v *Values) checkControllerIsMapped(protocols map[string]string) error {
	secured := slices.IndexFunc(v.listeners, func(l Listener) bool { return l.Protocol != plaintext })
	used := v.listeners
	if !v.HasRole("controller") {
		used = append(v.Listeners(), v.toControllers)
	}
	for _, l := range used {
		if secured >= 0 && protocols[l.Name] == "" {
			return v.fault(listenerProtocols, "gives the controller listener %s no protocol, although %s is secured; "+
				"add %[1]s:%[3]s, or %[1]s:PLAINTEXT to leave it open",
				l.Name, v.listeners[secured].Name, v.listeners[secured].Protocol)
		}
	}
	return nil
}
