package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const providersName = "config.providers"

var _ = define(areaNode, listType, providersName, "",
	"Names for Kafka's env, file and directory providers, which fill in placeholders such as ${env:PASSWORD}. "+
		"Each needs config.providers.NAME.class.", hidden)

// placeholder matches ${PROVIDER:KEY} and ${PROVIDER:PATH:KEY}.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{([^}:]*):(?:([^}]*):)?([^}]*)\}`)
})

// providers holds config.providers and the settings under it, by name.
type providers map[string]string

func isProviderSetting(name string) bool { return strings.HasPrefix(name, providersName+".") }

func providersIn(entries []Entry) providers {
	p := providers{}
	for _, entry := range entries {
		if entry.Name == providersName || isProviderSetting(entry.Name) {
			p[entry.Name] = entry.Value
		}
	}
	return p
}

// resolve fills in an entry's placeholders, once: what a provider gives is not looked at again.
// Kafka keeps one that it cannot fill, whose text then becomes the password. Here that is an error.
func (p providers) resolve(entry Entry) (value string, err error) {
	if !strings.Contains(entry.Value, "${") {
		return entry.Value, nil
	}
	value = placeholder().ReplaceAllStringFunc(entry.Value, func(found string) string {
		parts := placeholder().FindStringSubmatch(found)
		filled, fault := p.lookUp(parts[1], parts[2], parts[3])
		if fault != nil && err == nil {
			err = fmt.Errorf("%s (%s) has a ${...} placeholder that cannot be filled: %w",
				printable(entry.Name), entry.Origin, fault)
		}
		return filled
	})
	return strings.TrimSpace(value), err
}

func (p providers) lookUp(name, path, key string) (string, error) {
	if !slices.Contains(splitList(p[providersName]), name) {
		// The text is not shown: it may be a password that only looks like a placeholder.
		return "", errors.New("its provider is not in " + providersName)
	}
	prefix := providersName + "." + name
	class := p[prefix+".class"]
	switch class[strings.LastIndex(class, ".")+1:] {
	case "EnvVarConfigProvider":
		return fromVariable(key, p[prefix+".param.allowlist.pattern"])
	case "FileConfigProvider":
		return fromProperties(path, key, p[prefix+".param.allowed.paths"])
	case "DirectoryConfigProvider":
		return fromDirectory(path, key, p[prefix+".param.allowed.paths"])
	}
	return "", fmt.Errorf("%s must name Kafka's EnvVarConfigProvider, FileConfigProvider or DirectoryConfigProvider",
		printable(prefix+".class"))
}

func fromVariable(name, allowed string) (string, error) {
	if allowed != "" {
		if ok, err := regexp.MatchString("^(?:"+allowed+")$", name); err != nil || !ok {
			return "", fmt.Errorf("the provider's allowlist.pattern does not match %.100q", name)
		}
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the variable %.100q is not set", name)
	}
	return value, nil
}

func fromProperties(path, key, allowed string) (string, error) {
	if err := checkAllowedPath(path, allowed); err != nil {
		return "", err
	}
	entries, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	for _, entry := range slices.Backward(entries) {
		if entry.Name == key {
			return entry.Value, nil
		}
	}
	return "", fmt.Errorf("%.200q has no %.100q", path, key)
}

func fromDirectory(dir, name, allowed string) (string, error) {
	if err := checkAllowedPath(dir, allowed); err != nil {
		return "", err
	}
	if dir == "" || name != filepath.Base(name) {
		return "", errors.New("write it as ${PROVIDER:DIRECTORY:FILE}")
	}
	content, err := readSmallFile(filepath.Join(dir, name))
	return string(content), err
}

func checkAllowedPath(path, allowed string) error {
	isAbove := func(dir string) bool {
		below, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(below)
	}
	if allowed != "" && !slices.ContainsFunc(splitList(allowed), isAbove) {
		return fmt.Errorf("%.200q is outside the provider's allowed.paths", path)
	}
	return nil
}
