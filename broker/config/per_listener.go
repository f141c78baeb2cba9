package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const listenerPrefix = "listener.name."

// perListener lets a setting be given for one listener, as listener.name.NAME.SETTING.
func perListener(d *definition) { d.perListener = true }

// perListenerDefinition returns the setting that a name gives for one listener, or nil.
func perListenerDefinition(name string) *definition {
	if !strings.HasPrefix(name, listenerPrefix) {
		return nil
	}
	for _, d := range brokerSettings.all {
		if d.perListener && strings.HasSuffix(name[len(listenerPrefix):], "."+d.name) {
			return d
		}
	}
	return nil
}

func nameForListener(listener, setting string) string {
	return listenerPrefix + strings.ToLower(listener) + "." + setting
}

// IsSetForListener reports whether a setting was given with a listener's prefix.
func (v *Values) IsSetForListener(listener, setting string) bool {
	return v.IsSet(nameForListener(listener, setting))
}

// OfListener returns the value in force that was given with a listener's prefix, or else the default.
// It is for a limit that applies beside the broker's, and not in place of it.
func (s *Setting[T]) OfListener(v *Values, listener string) T {
	for _, given := range v.synonyms(nameForListener(listener, s.def.name)) {
		if value, err := s.def.parse(*given.Value); err == nil {
			return s.convert(value)
		}
	}
	return s.convert(s.def.defaultValue())
}

// RestatesTLS reports whether a listener's TLS setting has had this value since the start. Setting one
// again is how Kafka is told to read a renewed store, which Klamm does unasked.
func (v *Values) RestatesTLS(name, value string) bool {
	d := perListenerDefinition(name)
	if d == nil || !strings.HasPrefix(d.name, "ssl.") {
		return false
	}
	return cmp.Or(v.static[name].Value, v.static[d.name].Value, d.defaultText) == strings.TrimSpace(value)
}

// ForListener returns the settings from the start, under those given for a listener.
func (v *Values) ForListener(listener string) *Values { return v.under(nameForListener(listener, "")) }

// ForMechanism returns ForListener, under the settings given as listener.name.NAME.MECHANISM.SETTING.
func (v *Values) ForMechanism(listener, mechanism string) *Values {
	return v.ForListener(listener).under(nameForListener(listener, strings.ToLower(mechanism)+"."))
}

func (v *Values) under(prefix string) *Values {
	own := *v
	own.static, own.parsed = maps.Clone(v.static), slices.Clone(v.staticParsed)
	own.staticParsed = own.parsed
	for _, d := range brokerSettings.all {
		if !d.perListener {
			continue
		}
		if entry, ok := v.static[prefix+d.name]; ok {
			own.static[d.name] = entry
			own.parsed[d.index], _ = d.parse(entry.Value) // Load has checked it
		}
	}
	return &own
}

// Text returns the value in force of a setting that is a string or a password.
func (v *Values) Text(setting string) string {
	return as[string](v.parsed[brokerSettings.byName[setting].index])
}

// Source names a setting as it was given, with its origin but not its value.
func (v *Values) Source(setting string) string {
	if entry, ok := v.static[setting]; ok {
		return printable(entry.Name) + " (" + entry.Origin + ")"
	}
	return setting
}

// JAAS returns the sasl.jaas.config for a mechanism on a listener, and its Source.
func (v *Values) JAAS(listener, mechanism string) (text, source string) {
	for _, name := range []string{
		nameForListener(listener, strings.ToLower(mechanism)+"."+saslJAAS.Name()),
		nameForListener(listener, saslJAAS.Name()),
		saslJAAS.Name(),
	} {
		if entry := v.static[name]; entry.Value != "" {
			return entry.Value, v.Source(name)
		}
	}
	return "", ""
}

// HasOwnJAAS reports whether what JAAS returns was given for just this listener.
func (v *Values) HasOwnJAAS(listener, mechanism string) bool {
	return v.IsSetForListener(listener, saslJAAS.Name()) ||
		v.IsSetForListener(listener, strings.ToLower(mechanism)+"."+saslJAAS.Name())
}

// UsesTLS reports whether the listener's protocol encrypts.
func (l Listener) UsesTLS() bool { return strings.HasSuffix(l.Protocol, "SSL") }

// UsesSASL reports whether the listener's protocol has a login.
func (l Listener) UsesSASL() bool { return strings.HasPrefix(l.Protocol, "SASL_") }

// ControllerProtocol returns the name and protocol by which this node reaches
// controllers, whether or not it has such a listener itself.
func (v *Values) ControllerProtocol() Listener { return v.toControllers }

// ProtocolMapEntry returns the setting that gives listeners their protocols.
func ProtocolMapEntry(listeners []Listener, origin string) Entry {
	var pairs []string
	for _, l := range listeners {
		if pair := l.Name + ":" + l.Protocol; !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return Entry{Name: listenerProtocols.Name(), Value: strings.Join(pairs, ","), Origin: origin}
}

// ListenerEntry returns a setting for one listener.
func ListenerEntry(listener, setting, value, origin string) Entry {
	return Entry{Name: nameForListener(listener, setting), Value: value, Origin: origin}
}
