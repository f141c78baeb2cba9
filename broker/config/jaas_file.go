package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	javaOptionsVariable = "KAFKA_OPTS"
	jaasFileOption      = "-Djava.security.auth.login.config="
	serverSection       = "KafkaServer"
)

// jaasEntries returns the logins that the environment gives other than by a
// setting. Without SASL they are not looked at, since KAFKA_OPTS may be meant for a client.
func (env Environment) jaasEntries(given []Entry) (entries []Entry, err error) {
	var path string
	for option := range strings.FieldsSeq(env[javaOptionsVariable]) {
		if rest, ok := strings.CutPrefix(strings.Trim(option, `"'`), jaasFileOption); ok {
			path = strings.Trim(rest, `"'=`)
		}
	}
	user, password := env[controllerUserVariable], env[controllerPasswordVariable]
	if path == "" && user == "" {
		return nil, nil
	}
	v, _, err := Load(given)
	if err != nil || !slices.ContainsFunc(append(v.Listeners(), v.toControllers), Listener.UsesSASL) {
		return nil, err
	}
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the JAAS file that %s names: %w", javaOptionsVariable, err)
		}
		if entries, err = parseJAASFile(path, string(text)); err != nil {
			return nil, err
		}
	}
	if user != "" {
		if password == "" {
			return nil, fmt.Errorf("%s needs %s", controllerUserVariable, controllerPasswordVariable)
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		module := fmt.Sprintf(`org.apache.kafka.common.security.plain.PlainLoginModule required username="%s" password="%s" user_%[1]s="%[2]s";`,
			quoted(user), quoted(password))
		entries = append(entries, ListenerEntry(v.toControllers.Name, saslJAAS.Name(), module, controllerUserVariable))
	}
	return entries, nil
}

// parseJAASFile turns the login modules of the sections KafkaServer and
// LISTENER.KafkaServer into sasl.jaas.config settings.
func parseJAASFile(path, text string) (entries []Entry, err error) {
	modules, err := splitJAAS(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	// Where two modules meet in one setting PLAIN's must win, as only it lists users.
	isPlain := func(m jaasModule) bool { return strings.Contains(m.text, ".PlainLoginModule") }
	for _, wantPlain := range []bool{false, true} {
		for _, m := range modules {
			listener, isServer := strings.CutSuffix(m.section, serverSection)
			if !isServer || isPlain(m) != wantPlain {
				continue
			}
			entry := Entry{saslJAAS.Name(), m.text, fmt.Sprintf("%s line %d", path, m.line)}
			if listener != "" {
				entry.Name = nameForListener(strings.TrimSuffix(listener, "."), entry.Name)
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

type jaasModule struct {
	section, text string
	line          int
}

// splitJAAS reads `SECTION { MODULE ...; ... };` with Java's comments. Its errors
// never quote the text, which holds passwords.
func splitJAAS(text string) (modules []jaasModule, err error) {
	var pending strings.Builder
	section, line, firstLine := "", 1, 1
	for text != "" {
		token := nextJAASToken(text)
		if token == "" {
			return nil, fmt.Errorf("line %d opens a quote or a comment that is never closed", line)
		}
		statement := strings.TrimSpace(pending.String())
		switch {
		case strings.HasPrefix(token, "//") || strings.HasPrefix(token, "/*"):
			pending.WriteByte(' ')
		case token == "{" && section == "" && statement != "":
			section = statement
			pending.Reset()
		case token == "}" && section != "" && statement == "":
			section = ""
		case token == ";" && section != "" && statement != "":
			modules = append(modules, jaasModule{section, statement + ";", firstLine})
			pending.Reset()
		case token == ";" && statement == "":
		case token == "{" || token == "}" || token == ";":
			return nil, fmt.Errorf("line %d has a %s out of place; each login module ends with a semicolon, inside NAME { }", line, token)
		default:
			if statement == "" {
				firstLine = line
			}
			pending.WriteString(token)
		}
		line, text = line+strings.Count(token, "\n"), text[len(token):]
	}
	if section != "" || strings.TrimSpace(pending.String()) != "" {
		return nil, errors.New("ends before its last section does")
	}
	return modules, nil
}

// nextJAASToken returns a comment, a quoted string or one byte; "" if the first two do not end.
func nextJAASToken(text string) string {
	switch {
	case strings.HasPrefix(text, "//"):
		comment, _, _ := strings.Cut(text, "\n")
		return comment
	case strings.HasPrefix(text, "/*"):
		if end := strings.Index(text[2:], "*/"); end >= 0 {
			return text[:end+4]
		}
		return ""
	case text[0] == '"' || text[0] == '\'':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case text[0]:
				return text[:i+1]
			}
		}
		return ""
	}
	return text[:1]
}
