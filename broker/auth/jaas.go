package auth

import (
	"errors"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/jaas"
)

const (
	plainModule = "PlainLoginModule"
	scramModule = "ScramLoginModule"
	oauthModule = "OAuthBearerLoginModule"
)

// loginModule is the options of the login module in a sasl.jaas.config setting.
type loginModule map[string]string

// parseLoginModule returns the text's module for a mechanism, or nil. PLAIN and SCRAM make do with
// each other's, as in Kafka. Errors never quote the text, which holds passwords.
func parseLoginModule(text, mechanism string) (loginModule, error) {
	modules, err := jaas.ParseModules(text)
	if err != nil {
		return nil, err
	}
	byClass := map[string]loginModule{}
	for _, module := range modules {
		class := config.ClassName(module.Class)
		if !slices.Contains([]string{plainModule, scramModule, oauthModule}, class) || byClass[class] != nil {
			return nil, errors.New("must name Kafka's PlainLoginModule, " +
				"ScramLoginModule or OAuthBearerLoginModule, once")
		}
		byClass[class] = module.Options
	}
	switch {
	case mechanism == OAuthBearer:
		return byClass[oauthModule], nil
	case byClass[scramModule] == nil || mechanism == Plain && byClass[plainModule] != nil:
		return byClass[plainModule], nil
	}
	return byClass[scramModule], nil
}

// users returns the passwords given as user_NAME options.
func (m loginModule) users() map[string]string {
	passwords := map[string]string{}
	for option, password := range m {
		if user, ok := strings.CutPrefix(option, "user_"); ok {
			passwords[user] = password
		}
	}
	return passwords
}

// own returns what the node itself logs in to other nodes with.
func (m loginModule) own() (User, bool) {
	own := User{Name: m["username"], Password: m["password"]}
	return own, own.Name != "" && own.Password != ""
}
