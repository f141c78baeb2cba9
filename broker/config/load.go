package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxFaults keeps the wrong kind of file from filling the screen.
const maxFaults = 20

// Load checks entries and returns the settings that they make. A later entry
// replaces an earlier one of the same name. The error has a line for each fault,
// which names the setting and its origin.
func Load(entries []Entry) (*Values, []Notice, error) {
	v := &Values{static: make(map[string]Entry, len(entries)), parsed: make([]any, len(brokerSettings.all))}
	for _, d := range brokerSettings.all {
		v.parsed[d.index] = d.defaultValue()
	}
	v.staticParsed = v.parsed

	inForce := winners(entries)
	l := loader{Values: v, providers: providersIn(inForce)}
	v.spelledOut = spelledOutListeners(entries, l.providers)
	for _, entry := range inForce {
		l.take(entry)
	}
	notices, refusals := reviewUndefined(l.undefined)
	l.faults = append(l.faults, refusals...)
	// A check that would read a default in place of a bad value is left out: its complaint might be untrue.
	if !slices.ContainsFunc(l.unreadable, isTopology) {
		l.faults = append(l.faults, v.resolveTopology()...)
		if err := v.checkCordoned(); err != nil {
			l.faults = append(l.faults, v.fault(CordonedLogDirs, "%w", err))
		}
	}
	l.faults = append(l.faults, v.brokenRelations(l.unreadable)...)
	if err := joinFaults(l.faults); err != nil {
		return nil, nil, err
	}
	return v, append(notices, v.strayListenerSettings(inForce)...), nil
}

// loader fills in Values, and goes on past a fault.
type loader struct {
	*Values
	providers  providers
	undefined  []Entry
	unreadable []*definition // the settings whose values were refused
	faults     []error
}

func (l *loader) take(given Entry) {
	l.static[given.Name] = given
	d := brokerSettings.byName[given.Name]
	isForListener := d == nil
	if isForListener {
		d = perListenerDefinition(given.Name)
	}
	if d == nil {
		if !isProviderSetting(given.Name) {
			l.undefined = append(l.undefined, given)
		}
		return
	}
	text, value, err := l.read(d, given)
	if err != nil {
		l.unreadable, l.faults = append(l.unreadable, d), append(l.faults, err)
		return
	}
	l.static[given.Name] = Entry{given.Name, text, given.Origin}
	if !isForListener {
		l.parsed[d.index] = value
	}
}

// read cites an entry as it was given, so that no error shows what a provider gave.
func (l *loader) read(d *definition, given Entry) (text string, value any, err error) {
	if text, err = l.providers.resolve(given); err != nil {
		return "", nil, err
	}
	if d.wire == kmsg.ConfigTypeList {
		text = strings.Trim(text, ", \t\n") // as a script that joins items leaves it
	}
	if value, err = d.parse(text); err != nil {
		return "", nil, fmt.Errorf("%s %w%s", given.cite(), err, slipHint(given.Value))
	}
	return text, value, nil
}

func isTopology(d *definition) bool {
	return slices.Contains([]*definition{
		ProcessRoles.def, NodeID.def, brokerID.def, LogDirs.def, logDir.def, Listeners.def, AdvertisedListeners.def,
		listenerProtocols.def, interBrokerListenerName.def, interBrokerProtocol.def, controllerListenerNames.def,
		QuorumVoters.def, quorumBootstrapServers.def, QuorumStandalone.def, InitialControllers.def,
		hostName.def, portNumber.def, advertisedHostName.def, advertisedPort.def,
	}, d)
}

func joinFaults(faults []error) error {
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if more := len(faults) - maxFaults; more > 0 {
		faults = append(faults[:maxFaults], fmt.Errorf("and %d more", more))
	}
	return errors.Join(faults...)
}

// winners returns the last entry of each name, trimmed, in the order given.
func winners(entries []Entry) []Entry {
	seen := make(map[string]bool, len(entries))
	last := make([]Entry, 0, len(entries))
	for _, entry := range slices.Backward(entries) {
		entry.Name, entry.Value = strings.TrimSpace(entry.Name), strings.TrimSpace(entry.Value)
		if entry = entry.modernized(); !seen[entry.Name] {
			seen[entry.Name] = true
			last = append(last, entry)
		}
	}
	slices.Reverse(last)
	return last
}

// strayListenerSettings warns of settings for a listener that no node of the cluster can have.
func (v *Values) strayListenerSettings(entries []Entry) (notices []Notice) {
	known := slices.Clone(v.spelledOut)
	for _, l := range append(v.Listeners(), v.toControllers) {
		known = append(known, l.Name)
	}
	for _, entry := range entries {
		isFor := func(listener string) bool { return strings.HasPrefix(entry.Name, nameForListener(listener, "")) }
		if perListenerDefinition(entry.Name) != nil && !slices.ContainsFunc(known, isFor) {
			notices = append(notices, Notice{true, fmt.Sprintf("%s (%s) is ignored: there is no such listener",
				printable(entry.Name), entry.Origin)})
		}
	}
	return notices
}
