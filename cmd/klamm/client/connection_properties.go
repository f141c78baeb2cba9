package client

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/jaas"
)

// clientProperties is the file of --command-config, with the names of Java's clients or of
// librdkafka. Only those that say how to connect count.
type clientProperties map[string]string

// properties reads the file once, since it may be a pipe. Without one they are empty.
func (c *connection) properties() (clientProperties, error) {
	if c.commandConfig != "" && c.file == nil {
		file, err := config.ReadClientFile(c.commandConfig)
		if err != nil {
			return nil, fmt.Errorf("--command-config: %w", err)
		}
		c.file = file
	}
	return c.file, nil
}

func (p clientProperties) bootstrap() string {
	return cmp.Or(p["bootstrap.servers"], p["metadata.broker.list"])
}

func (p clientProperties) security() (s security, err error) {
	protocol := strings.ToUpper(cmp.Or(p["security.protocol"], "PLAINTEXT"))
	transport, usesSASL := strings.CutPrefix(protocol, "SASL_")
	if s.usesTLS, s.usesSASL = transport == "SSL", usesSASL; !s.usesTLS && transport != "PLAINTEXT" {
		return s, fmt.Errorf("security.protocol is %q; choose PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", protocol)
	}
	if s.usesTLS {
		err = p.readTLS(&s)
	}
	if s.usesSASL && err == nil {
		err = p.readLogin(&s)
	}
	return s, err
}

func (p clientProperties) readTLS(s *security) error {
	if p["ssl.crl.location"] != "" {
		return errors.New("ssl.crl.location cannot be honoured, as klamm reads no revocation lists")
	}
	check, isSet := p["ssl.endpoint.identification.algorithm"]
	s.stores.SkipHostCheck = isSet && (check == "" || strings.EqualFold(check, "none"))
	s.trustsAnyone = strings.EqualFold(p["enable.ssl.certificate.verification"], "false")
	s.stores.Keys, s.stores.Trust = auth.StoresOf(
		func(name string) string { return p[name] }, func(name string) string { return name })

	// librdkafka's names. With "probe" it looks for the system's authorities.
	if path := p["ssl.ca.location"]; path != "" && path != "probe" || p["ssl.ca.pem"] != "" {
		s.stores.Trust = auth.Store{Setting: "ssl.ca.location or ssl.ca.pem", Path: path, Text: p["ssl.ca.pem"]}
	}
	var keys string
	for _, part := range []string{"ssl.key", "ssl.certificate"} {
		if keys += p[part+".pem"]; p[part+".location"] != "" {
			text, err := os.ReadFile(p[part+".location"])
			if err != nil {
				return fmt.Errorf("%s.location cannot be read: %w", part, err)
			}
			keys += string(text)
		}
	}
	if keys != "" {
		s.stores.Keys = auth.Store{
			Setting: "ssl.key.* or ssl.certificate.*", Text: keys, KeyPassword: p["ssl.key.password"],
		}
	}
	return nil
}

func (p clientProperties) readLogin(s *security) error {
	for _, name := range []string{"sasl.login.callback.handler.class", "sasl.client.callback.handler.class"} {
		if class := p[name]; class != "" && !strings.HasPrefix(class, "org.apache.kafka.") {
			return fmt.Errorf("%s cannot be honoured, as klamm cannot load Java classes", name)
		}
	}
	module, err := p.loginModule()
	if err != nil {
		return err
	}
	const prefix = "sasl.oauthbearer."
	s.mechanism = strings.ToUpper(cmp.Or(p["sasl.mechanism"], p["sasl.mechanisms"]))
	s.isDelegationToken = strings.EqualFold(module["tokenauth"], "true")
	if s.mechanism != auth.OAuthBearer {
		s.user.Name = cmp.Or(module["username"], p["sasl.username"])
		s.user.Password = cmp.Or(module["password"], p["sasl.password"])
	}
	s.tokens = oauth.Login{
		TokenURL: p[prefix+"token.endpoint.url"], Scope: p[prefix+"scope"], Module: module,
		ClientID:     cmp.Or(p[prefix+"client.credentials.client.id"], p[prefix+"client.id"]),
		ClientSecret: cmp.Or(p[prefix+"client.credentials.client.secret"], p[prefix+"client.secret"]),
	}
	return nil
}

// loginModule returns the options of sasl.jaas.config, or else librdkafka's settings under their names.
func (p clientProperties) loginModule() (map[string]string, error) {
	if text := p["sasl.jaas.config"]; text != "" {
		module, err := jaas.ParseModule(text)
		if err != nil {
			return nil, fmt.Errorf("sasl.jaas.config %w", err)
		}
		return module.Options, nil
	}
	options := map[string]string{
		"ssl.truststore.location": p["https.ca.location"], "ssl.truststore.certificates": p["https.ca.pem"],
	}
	for extension := range strings.SplitSeq(p["sasl.oauthbearer.extensions"], ",") {
		if name, value, ok := strings.Cut(strings.TrimSpace(extension), "="); ok {
			options["extension_"+name] = value
		}
	}
	unsigned := map[string]string{}
	for option := range strings.FieldsSeq(p["sasl.oauthbearer.config"]) {
		name, value, _ := strings.Cut(option, "=")
		if unsigned[name] = value; strings.HasPrefix(name, "extension_") {
			options[name] = value
		}
	}
	if user := unsigned["principal"]; user != "" {
		claim := cmp.Or(unsigned["principalClaimName"], "sub")
		options["unsecuredLoginPrincipalClaimName"], options["unsecuredLoginStringClaim_"+claim] = claim, user
		options["unsecuredLoginLifetimeSeconds"] = unsigned["lifeSeconds"]
		if scopes := unsigned["scope"]; scopes != "" {
			options["unsecuredLoginListClaim_"+cmp.Or(unsigned["scopeClaimName"], "scope")] = "," + scopes
		}
	}
	return options, nil
}
