package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// containerVariable is set by Klamm's images.
const containerVariable = "KLAMM_CONTAINER"

// mountedFiles are where set-ups for Kafka's images mount a properties file, apart from Bitnami's places.
var mountedFiles = []string{
	"/mnt/shared/config/server.properties",
	"/opt/kafka/config/server.properties", "/opt/kafka/config/kraft/server.properties",
	"/etc/kafka/docker/server.properties", "/etc/kafka/kafka.properties",
	"/etc/kafka/server.properties", "/etc/kafka/kraft/server.properties",
}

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
func (s Sources) Gather() (_ []Entry, err error) {
	if s.Environment, err = s.Environment.inFull(); err != nil {
		return nil, err
	}
	env := s.Environment
	env[javaOptionsVariable] = s.javaOptions()
	fromFile, fileErr := s.readFile()
	secrets, secretsErr := env.secretFiles(s.root)
	variables, variablesErr := env.settings()
	entries := slices.Concat(s.implied(), s.Seed, fromFile, secrets, variables, env.clientAuth(), s.Overrides)
	stores, storesErr := s.bitnamiStores(entries)
	if err := errors.Join(fileErr, secretsErr, variablesErr, storesErr); err != nil {
		return nil, err
	}
	entries = append(stores, entries...)
	respellForListeners(entries, env)
	for i, entry := range entries {
		if strings.HasSuffix(entry.Name, "store.location") {
			entries[i].Value = s.whereMounted(entry.Value)
		}
	}
	logins, err := env.jaasEntries(entries)
	return append(logins, entries...), cmp.Or(err, env.checkSafeguards(entries))
}

func (s Sources) readFile() ([]Entry, error) {
	path := s.File
	if path == "" && s.Environment.InContainer() {
		path = s.mountedFile()
	}
	if path == "" {
		return nil, nil
	}
	return ReadFile(path)
}

func (s Sources) mountedFile() string {
	for _, path := range mountedFiles {
		if exists(s.root + path) {
			return s.root + path
		}
	}
	return cmp.Or(s.bitnamiFile("server.properties"), s.bitnamiFile("kraft/server.properties"))
}

// exists is also true where the answer is not to be had, so that reading the file reports why.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// lastValue returns the value that entries give a setting, or "".
func lastValue(entries []Entry, name string) string {
	for _, entry := range slices.Backward(entries) {
		if entry.Name == name {
			return entry.Value
		}
	}
	return ""
}
