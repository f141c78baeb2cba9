package auth

import (
	"crypto/x509"
	"fmt"
	"regexp"
	"strings"
)

// PrincipalRules turn a client certificate's subject into a user name.
type PrincipalRules []principalRule

// principalRule with no pattern keeps the whole subject.
type principalRule struct {
	pattern     *regexp.Regexp
	replacement string
	casing      string
}

// ParsePrincipalRules reads a list of DEFAULT and RULE:pattern/replacement/[L|U].
func ParsePrincipalRules(text string) (rules PrincipalRules, err error) {
	syntax := regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	for strings.TrimSpace(text) != "" {
		found := syntax.FindStringSubmatch(text)
		if found == nil {
			return nil, fmt.Errorf("has %q, which is neither DEFAULT nor RULE:pattern/replacement/", text)
		}
		text = text[len(found[0]):]
		rule := principalRule{casing: found[3]}
		if strings.HasPrefix(strings.TrimSpace(found[0]), "RULE:") {
			if rule.pattern, err = regexp.Compile("^(?:" + found[1] + ")$"); err != nil {
				return nil, fmt.Errorf("has a pattern that cannot be used: %w", err)
			}
			// Go would read "$1x" as a group named 1x.
			replacement := strings.ReplaceAll(found[2], `\/`, "/")
			rule.replacement = regexp.MustCompile(`\$(\d+)`).ReplaceAllString(replacement, "$${$1}")
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// UserOf applies the first rule that matches.
func (rules PrincipalRules) UserOf(certificate *x509.Certificate) (string, error) {
	subject, err := formatSubject(certificate.RawSubject)
	if err != nil {
		return "", err
	}
	for _, rule := range rules {
		if rule.pattern == nil {
			return subject, nil
		}
		if !rule.pattern.MatchString(subject) {
			continue
		}
		user := rule.pattern.ReplaceAllString(subject, rule.replacement)
		switch rule.casing {
		case "L":
			user = strings.ToLower(user)
		case "U":
			user = strings.ToUpper(user)
		}
		return user, nil
	}
	return "", fmt.Errorf("no rule in ssl.principal.mapping.rules matches the subject %q", subject)
}
