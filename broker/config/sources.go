package config

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// containerVariable is set by Klamm's images.
const containerVariable = "KLAMM_CONTAINER"

// mountedFiles are where the images of Apache and Bitnami look for a properties file.
var mountedFiles = []string{"/mnt/shared/config/server.properties", "/bitnami/kafka/config/server.properties"}

// Environment is a process's variables by name.
type Environment map[string]string

// NewEnvironment takes NAME=VALUE pairs, as os.Environ gives them.
func NewEnvironment(pairs []string) Environment {
	env := make(Environment, len(pairs))
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = strings.TrimSpace(value)
	}
	return env
}

// InContainer reports whether the process runs in one of Klamm's images.
func (env Environment) InContainer() bool {
	return !slices.Contains([]string{"", "0", "false"}, strings.ToLower(env[containerVariable]))
}

// Sources are the places where a user gives settings, from the weakest to the strongest.
type Sources struct {
	Seed        []Entry
	File        string // a properties file, or empty
	Environment Environment
	Overrides   []Entry

	root string // goes before the images' fixed paths
}

// Gather reads the sources, and returns entries for Load.
func (s Sources) Gather() ([]Entry, error) {
	fromFile, err := s.readFile()
	if err != nil {
		return nil, err
	}
	secrets, err := s.Environment.secretFiles(s.root)
	if err != nil {
		return nil, err
	}
	entries := slices.Concat(s.Environment.implied(), s.Seed, fromFile, secrets, s.Environment.settings(), s.Overrides)
	logins, err := s.Environment.jaasEntries(entries)
	return append(logins, entries...), err
}

func (s Sources) readFile() ([]Entry, error) {
	if s.File != "" {
		return ReadFile(s.File)
	}
	if s.Environment.InContainer() {
		for _, path := range mountedFiles {
			if _, err := os.Stat(s.root + path); !errors.Is(err, fs.ErrNotExist) {
				return ReadFile(s.root + path)
			}
		}
	}
	return nil, nil
}
