package auth

import (
	"errors"
	"strings"

	"github.com/klamm-io/klamm/broker/jaas"
)

// loginModule is the options of the login module in a sasl.jaas.config setting.
type loginModule map[string]string

// parseLoginModule's errors never quote the text, which holds passwords.
func parseLoginModule(text string) (loginModule, error) {
	module, err := jaas.ParseModule(text)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(module.Class, ".PlainLoginModule") && !strings.HasSuffix(module.Class, ".ScramLoginModule") {
		return nil, errors.New("must name Kafka's PlainLoginModule or ScramLoginModule")
	}
	return module.Options, nil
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
