package auth

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
)

// tls13Suites is how many cipher suites TLS 1.3 has here. They come as a set.
const tls13Suites = 3

// loadTLS reads a listener's stores. A node that only dials it needs no key.
func (o Options) loadTLS(l config.Listener, accepts bool) (*TLS, PrincipalRules, error) {
	settings := o.Settings.ForListener(l.Name)
	keys, trust := StoresOf(settings.Text, settings.Source)
	options := TLSOptions{
		Keys:          keys,
		Trust:         trust,
		SkipHostCheck: config.EndpointIdentification.Get(settings) == "",
		Logger:        o.Logger,
	}
	if accepts && !options.Keys.IsSet() {
		return nil, nil, fmt.Errorf("the listener %s uses TLS but has no certificate; set %s, or pass --tls auto",
			l.Name, config.KeyStoreLocation.Name())
	}
	if !l.UsesSASL() || o.Settings.IsSetForListener(l.Name, config.ClientAuth.Name()) {
		options.ClientAuth = map[string]tls.ClientAuthType{
			"required": tls.RequireAndVerifyClientCert, "requested": tls.VerifyClientCertIfGiven,
		}[strings.ToLower(config.ClientAuth.Get(settings))]
	}
	if options.ClientAuth != tls.NoClientCert && !options.Trust.IsSet() {
		return nil, nil, fmt.Errorf("%s asks for client certificates, but no authority is trusted to sign them; set %s",
			settings.Source(config.ClientAuth.Name()), config.TrustStoreLocation.Name())
	}
	if err := chooseCiphers(settings, &options); err != nil {
		return nil, nil, err
	}
	rules, err := ParsePrincipalRules(config.PrincipalMappingRules.Get(settings))
	if err != nil {
		return nil, nil, fmt.Errorf("%s %w", settings.Source(config.PrincipalMappingRules.Name()), err)
	}
	loaded, err := NewTLS(options)
	return loaded, rules, err
}

// StoresOf reads the ssl.keystore.* and ssl.truststore.* settings, which brokers, Java's clients
// and login modules share. source names a setting in errors.
func StoresOf(get, source func(name string) string) (keys, trust Store) {
	store := func(text, location, password string) Store {
		if get(text) != "" {
			return Store{Setting: source(text), Text: get(text)}
		}
		return Store{Setting: source(location), Path: get(location), Password: get(password)}
	}
	keys = store(config.KeyStoreKey.Name(), config.KeyStoreLocation.Name(), config.KeyStorePassword.Name())
	if keys.KeyPassword = get(config.KeyPassword.Name()); keys.Text != "" {
		keys.Text += "\n" + get(config.KeyStoreChain.Name())
	}
	return keys, store(
		config.TrustStoreCertificates.Name(), config.TrustStoreLocation.Name(), config.TrustStorePassword.Name())
}

// chooseCiphers allows a TLS version only if it is enabled and has a suite.
func chooseCiphers(settings *config.Values, options *TLSOptions) error {
	versions, names := config.EnabledProtocols.Get(settings), config.CipherSuites.Get(settings)
	modern := map[string]bool{}
	for _, name := range names {
		if suite := config.CipherSuite(name); suite == nil {
			options.Logger.Warn("a cipher suite is left out, as Go lacks it or finds it weak", zap.String("suite", name))
		} else if slices.Contains(suite.SupportedVersions, tls.VersionTLS13) {
			modern[name] = true
		} else {
			options.CipherSuites = append(options.CipherSuites, suite.ID)
		}
	}
	has12 := slices.Contains(versions, "TLSv1.2") && (len(names) == 0 || len(options.CipherSuites) > 0)
	has13 := slices.Contains(versions, "TLSv1.3") && (len(names) == 0 || len(modern) > 0)
	switch source := settings.Source(config.CipherSuites.Name()); {
	case has13 && len(names) > 0 && len(modern) < tls13Suites:
		return fmt.Errorf("%s names only some of TLS 1.3's suites, which cannot be chosen one by one; "+
			"name all three or none", source)
	case !has12 && !has13:
		return fmt.Errorf("%s has no suite for the versions in %s", source, config.EnabledProtocols.Name())
	}
	options.MinVersion, options.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	if !has12 {
		options.MinVersion = tls.VersionTLS13
	} else if !has13 {
		options.MaxVersion = tls.VersionTLS12
	}
	return nil
}
