package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// The variables of Bitnami's image that are not simply a setting's name.
const (
	clientUsersVariable         = "KAFKA_CLIENT_USERS"
	clientPasswordsVariable     = "KAFKA_CLIENT_PASSWORDS"
	brokerUserVariable          = "KAFKA_INTER_BROKER_USER"
	brokerPasswordVariable      = "KAFKA_INTER_BROKER_PASSWORD"
	controllerUserVariable      = "KAFKA_CONTROLLER_USER"
	controllerPasswordVariable  = "KAFKA_CONTROLLER_PASSWORD"
	certificatePasswordVariable = "KAFKA_CERTIFICATE_PASSWORD"
	storeTypeVariable           = "KAFKA_TLS_TYPE"
	trustStorePathVariable      = "KAFKA_TLS_TRUSTSTORE_FILE"
	clientAuthVariable          = "KAFKA_TLS_CLIENT_AUTH"
	brokerAuthVariable          = "KAFKA_TLS_INTER_BROKER_AUTH"
	mountedDirVariable          = "KAFKA_MOUNTED_CONF_DIR"
	allowPlaintextVariable      = "ALLOW_PLAINTEXT_LISTENER"

	// At its start, that image copies the files of the first directory into the second.
	bitnamiMountedDir = "/bitnami/kafka/config"
	bitnamiConfigDir  = "/opt/bitnami/kafka/config"
)

// bitnamiVariables may each be given as NAME_FILE too, with the value in that file.
var bitnamiVariables = []string{
	clientUsersVariable, clientPasswordsVariable, brokerUserVariable, brokerPasswordVariable,
	controllerUserVariable, controllerPasswordVariable, certificatePasswordVariable, storeTypeVariable,
	trustStorePathVariable, clientAuthVariable, brokerAuthVariable, mountedDirVariable, javaOptionsVariable,
	"KAFKA_CFG_SASL_ENABLED_MECHANISMS", "KAFKA_KRAFT_CLUSTER_ID",
}

// inFull returns the variables as Bitnami's image completes them: with those that are in
// files, under their present names, and with its default users. Its default password is
// public, so it is never assumed.
func (env Environment) inFull() (Environment, error) {
	full := Environment{}
	maps.Copy(full, env)
	for _, name := range bitnamiVariables {
		if path := env[name+"_FILE"]; path != "" {
			content, err := readSmallFile(path)
			if err != nil {
				return nil, fmt.Errorf("%s_FILE: %w", name, err)
			}
			full[name] = strings.TrimSpace(string(content))
			delete(full, name+"_FILE")
		}
	}
	for _, older := range [][2]string{
		{"KAFKA_CLIENT_USER", clientUsersVariable}, {"KAFKA_CLIENT_PASSWORD", clientPasswordsVariable},
		{"KAFKA_BROKER_USER", clientUsersVariable}, {"KAFKA_BROKER_PASSWORD", clientPasswordsVariable},
	} {
		full[older[1]] = cmp.Or(full[older[1]], env[older[0]])
		delete(full, older[0])
	}
	for _, login := range [][3]string{
		{clientUsersVariable, clientPasswordsVariable, "user"}, {brokerUserVariable, brokerPasswordVariable, "user"},
		{controllerUserVariable, controllerPasswordVariable, "controller_user"},
	} {
		if full[login[1]] != "" {
			full[login[0]] = cmp.Or(full[login[0]], login[2])
		}
	}
	return full, nil
}

// IsBitnamis reports whether the variables were written for Bitnami's image.
func (env Environment) IsBitnamis() bool {
	for name := range env {
		if strings.HasPrefix(name, bitnamiPrefix) {
			return true
		}
	}
	return false
}

// bitnamiLogins returns the one that brokers log in to each other with first.
func (env Environment) bitnamiLogins() (logins []Login, err error) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(",; \n", r) }
	for _, pair := range [][2]string{
		{brokerUserVariable, brokerPasswordVariable}, {clientUsersVariable, clientPasswordsVariable},
	} {
		if env[pair[0]] == "" {
			continue
		}
		names, passwords := []string{env[pair[0]]}, []string{env[pair[1]]}
		if pair[0] == clientUsersVariable {
			names, passwords = strings.FieldsFunc(names[0], isSeparator), strings.FieldsFunc(passwords[0], isSeparator)
		}
		if len(names) != len(passwords) || slices.Contains(passwords, "") {
			return nil, fmt.Errorf("%s needs one password for each name in %s", pair[1], pair[0])
		}
		for i := range names {
			logins = append(logins, Login{names[i], passwords[i]})
		}
	}
	return logins, nil
}

// bitnamiFile returns the path of a file that Bitnami's image would have among its settings, or "".
func (s Sources) bitnamiFile(name string) string {
	mounted := cmp.Or(s.Environment[mountedDirVariable], bitnamiMountedDir)
	for _, dir := range []string{mounted, bitnamiConfigDir, "/opt/bitnami/kafka/conf"} {
		if path := filepath.Join(s.root+dir, name); exists(path) {
			return path
		}
	}
	return ""
}

// whereMounted returns the path of the file that Bitnami's image would have copied to a path.
func (s Sources) whereMounted(path string) string {
	if name, ok := strings.CutPrefix(path, bitnamiConfigDir+"/"); ok {
		return cmp.Or(s.bitnamiFile(name), path)
	}
	return path
}

// javaOptions returns KAFKA_OPTS with the JAAS file that Bitnami's image finds by itself.
func (s Sources) javaOptions() string {
	var options []string
	if path := s.bitnamiFile("kafka_jaas.conf"); path != "" {
		options = append(options, jaasFileOption+path) // a later one replaces it
	}
	for option := range strings.FieldsSeq(s.Environment[javaOptionsVariable]) {
		if path, ok := strings.CutPrefix(option, jaasFileOption); ok {
			option = jaasFileOption + s.whereMounted(path)
		}
		options = append(options, option)
	}
	return strings.Join(options, " ")
}

// bitnamiStores returns the TLS settings that the folder certs stands for, where given has none.
func (s Sources) bitnamiStores(given []Entry) (entries []Entry, err error) {
	const origin = "Bitnami's certs folder"
	lacks := func(file, text *Setting[string]) bool {
		return lastValue(given, file.Name())+lastValue(given, text.Name()) == ""
	}
	if password := s.Environment[certificatePasswordVariable]; password != "" {
		for _, setting := range []*Setting[string]{KeyStorePassword, KeyPassword, TrustStorePassword} {
			entries = append(entries, Entry{setting.Name(), password, certificatePasswordVariable})
		}
	}
	trust := cmp.Or(s.Environment[trustStorePathVariable], s.bitnamiStore("truststore"))
	if trust != "" && lacks(TrustStoreLocation, TrustStoreCertificates) {
		entries = append(entries, Entry{TrustStoreLocation.Name(), trust, origin})
	}
	keys := s.bitnamiStore("keystore")
	if keys == "" {
		return entries, nil
	}
	// That image asks clients for certificates unless it is told not to, or is given a whole file.
	if s.bitnamiFile("server.properties") == "" {
		entries = append(entries, Entry{ClientAuth.Name(), "required", "the default of " + clientAuthVariable})
	}
	key := s.bitnamiFile("certs/kafka.keystore.key")
	switch {
	case !lacks(KeyStoreLocation, KeyStoreKey):
		return entries, nil
	case key == "" || filepath.Ext(keys) != ".pem":
		return append(entries, Entry{KeyStoreLocation.Name(), keys, origin}), nil
	}
	keyText, keyErr := readSmallFile(key)
	chainText, chainErr := readSmallFile(keys)
	entries = append(entries, Entry{KeyStoreKey.Name(), string(keyText), key})
	return append(entries, Entry{KeyStoreChain.Name(), string(chainText), keys}), errors.Join(keyErr, chainErr)
}

func (s Sources) bitnamiStore(kind string) string {
	jks, pem := s.bitnamiFile("certs/kafka."+kind+".jks"), s.bitnamiFile("certs/kafka."+kind+".pem")
	if strings.EqualFold(s.Environment[storeTypeVariable], "PEM") {
		return cmp.Or(pem, jks)
	}
	return cmp.Or(jks, pem)
}

// clientAuth returns what KAFKA_TLS_CLIENT_AUTH and its forms for one listener ask for.
func (env Environment) clientAuth() (entries []Entry) {
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		rest, isTLS := strings.CutPrefix(variable, "KAFKA_TLS_")
		listener, isForListener := strings.CutSuffix(rest, "_CLIENT_AUTH")
		switch value := env[variable]; {
		case !isTLS || value == "":
		case variable == clientAuthVariable:
			entries = append(entries, Entry{ClientAuth.Name(), value, variable})
		case variable == brokerAuthVariable:
			const name = "INTER_BROKER_LISTENER_NAME"
			listener = cmp.Or(env[bitnamiPrefix+name], env["KAFKA_"+name], "INTERNAL")
			entries = append(entries, ListenerEntry(listener, ClientAuth.Name(), value, variable))
		case isForListener:
			entries = append(entries, ListenerEntry(listener, ClientAuth.Name(), value, variable))
		}
	}
	return entries
}

// checkSafeguards refuses the variables that may restrict access and cannot be honoured.
func (env Environment) checkSafeguards(given []Entry) error {
	if env["CUSTOM_INIT_SCRIPT"] != "" {
		return errors.New("CUSTOM_INIT_SCRIPT may change any setting, and only the image with a shell runs it; " +
			"use that, or remove it")
	}
	return env.checkPlaintextIsAllowed(given)
}

// checkPlaintextIsAllowed keeps the safeguard of Bitnami's older images.
func (env Environment) checkPlaintextIsAllowed(given []Entry) error {
	if !slices.Contains([]string{"no", "false", "0"}, strings.ToLower(env[allowPlaintextVariable])) {
		return nil
	}
	v, _, err := Load(given)
	if err == nil && !slices.ContainsFunc(v.listeners, func(l Listener) bool { return l.Protocol != plaintext }) {
		return fmt.Errorf("%s forbids a broker with only plaintext listeners; give one SASL or TLS, or remove it",
			allowPlaintextVariable)
	}
	return err
}
