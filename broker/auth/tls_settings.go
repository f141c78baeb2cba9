package auth

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/config"
)

// tls13Suites is how many cipher suites TLS 1.3 has here. They come as a set.
const tls13Suites = 3

// loadTLS reads a listener's stores. A node that only dials it needs no key.
func (o Options) loadTLS(l config.Listener, accepts bool) (*TLS, PrincipalRules, error) {
	settings := o.Settings.ForListener(l.Name)
	options := TLSOptions{
		Keys:          keyStore(settings),
		Trust:         trustStore(settings),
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

func keyStore(settings *config.Values) Store {
	if key := config.KeyStoreKey.Get(settings); key != "" {
		text := key + "\n" + config.KeyStoreChain.Get(settings)
		return Store{Setting: settings.Source(config.KeyStoreKey.Name()), Text: text}
	}
	return Store{
		Setting:  settings.Source(config.KeyStoreLocation.Name()),
		Path:     config.KeyStoreLocation.Get(settings),
		Password: cmp.Or(config.KeyStorePassword.Get(settings), config.KeyPassword.Get(settings)),
	}
}

func trustStore(settings *config.Values) Store {
	if certificates := config.TrustStoreCertificates.Get(settings); certificates != "" {
		return Store{Setting: settings.Source(config.TrustStoreCertificates.Name()), Text: certificates}
	}
	return Store{
		Setting:  settings.Source(config.TrustStoreLocation.Name()),
		Path:     config.TrustStoreLocation.Get(settings),
		Password: config.TrustStorePassword.Get(settings),
	}
}

// chooseCiphers allows a TLS version only if it is enabled and has a suite.
func chooseCiphers(settings *config.Values, options *TLSOptions) error {
	versions, names := config.EnabledProtocols.Get(settings), config.CipherSuites.Get(settings)
	modern := map[string]bool{}
	for _, name := range names {
		if suite := config.CipherSuite(name); slices.Contains(suite.SupportedVersions, tls.VersionTLS13) {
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
