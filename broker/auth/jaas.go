package auth

import (
	"errors"
	"regexp"
	"strings"
)

// JAAS is the options of the login module in a sasl.jaas.config setting.
type JAAS map[string]string

// ParseJAAS reads `MODULE FLAG name="value" ...;`. Its errors never quote the
// text, which holds passwords.
func ParseJAAS(text string) (JAAS, error) {
	head := regexp.MustCompile(`^\s*(\S+)\s+(?i:required|requisite|sufficient|optional)\b`).FindStringSubmatch(text)
	if head == nil {
		return nil, errors.New(`must begin with a login module and "required"`)
	}
	if !strings.HasSuffix(head[1], ".PlainLoginModule") && !strings.HasSuffix(head[1], ".ScramLoginModule") {
		return nil, errors.New("must name Kafka's PlainLoginModule or ScramLoginModule")
	}
	option := regexp.MustCompile(`^\s+([^\s=;]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`)
	options, rest := JAAS{}, text[len(head[0]):]
	for found := option.FindStringSubmatch(rest); found != nil; found = option.FindStringSubmatch(rest) {
		options[found[1]] = unescape.Replace(found[2]+found[3]) + found[4]
		rest = rest[len(found[0]):]
	}
	if strings.TrimSpace(rest) != ";" {
		return nil, errors.New(`must go on with options as name="value", and end with one semicolon`)
	}
	return options, nil
}

// Users returns the passwords given as user_NAME options.
func (j JAAS) Users() map[string]string {
	passwords := map[string]string{}
	for option, password := range j {
		if user, ok := strings.CutPrefix(option, "user_"); ok {
			passwords[user] = password
		}
	}
	return passwords
}

// Own returns what the node itself logs in to other nodes with.
func (j JAAS) Own() (User, bool) {
	own := User{Name: j["username"], Password: j["password"]}
	return own, own.Name != "" && own.Password != ""
}

// User is a name and its password.
type User struct{ Name, Password string }
