package config

import (
	"cmp"
	"strings"

	"github.com/klamm-io/klamm/broker/jaas"
)

const zooKeeperPrefix = "zookeeper."

// ZooKeeperAccess is how a ZooKeeper is reached.
type ZooKeeperAccess struct {
	Address string // HOST:PORT,.../CHROOT
	// Login has no name if there is none.
	Login Login
	// TLS is nil for plaintext. Otherwise it has the ssl.* settings that are given for ZooKeeper.
	TLS map[string]string
	// SetsACL says that only those who have logged in may change what is kept there.
	SetsACL bool
}

// ZooKeeperAccess completes zookeeper.connect from the other settings and the images' variables.
func (v *Values) ZooKeeperAccess(env Environment) (access ZooKeeperAccess, err error) {
	given := map[string]string{}
	for name, entry := range v.static {
		if rest, ok := strings.CutPrefix(name, zooKeeperPrefix); ok {
			given[rest] = entry.Value
		}
	}
	access.Address, access.SetsACL = v.ZooKeeper(), strings.EqualFold(given["set.acl"], "true")
	if strings.Contains(env["KAFKA_ZOOKEEPER_PROTOCOL"], "SSL") { // Bitnami's
		files := Sources{Environment: env}
		for kind, variable := range map[string]string{"keystore": "KEYSTORE", "truststore": "TRUSTSTORE"} {
			given["ssl."+kind+".location"] = cmp.Or(given["ssl."+kind+".location"],
				env["KAFKA_ZOOKEEPER_TLS_"+variable+"_FILE"], files.bitnamiFile("certs/zookeeper."+kind+".jks"))
			given["ssl."+kind+".password"] = cmp.Or(given["ssl."+kind+".password"],
				env["KAFKA_ZOOKEEPER_TLS_"+variable+"_PASSWORD"])
		}
		if given["ssl.client.enable"] = "true"; env["KAFKA_ZOOKEEPER_TLS_VERIFY_HOSTNAME"] == "false" {
			given[EndpointIdentification.Name()] = ""
		}
	}
	if strings.EqualFold(given["ssl.client.enable"], "true") {
		access.TLS = given
	}
	access.Login, err = env.ZooKeeperLogin()
	return access, err
}

// ZooKeeperLogin returns that of Bitnami's variables, or of the section Client in the JAAS file.
func (env Environment) ZooKeeperLogin() (Login, error) {
	if strings.Contains(env["KAFKA_ZOOKEEPER_PROTOCOL"], "SASL") && env["KAFKA_ZOOKEEPER_USER"] != "" {
		return Login{env["KAFKA_ZOOKEEPER_USER"], env["KAFKA_ZOOKEEPER_PASSWORD"]}, nil
	}
	if strings.Contains(env[javaOptionsVariable], "-Dzookeeper.sasl.client=false") {
		return Login{}, nil
	}
	text, err := env.jaasSection("Client")
	if text == "" {
		return Login{}, err
	}
	module, err := jaas.ParseModule(text)
	return Login{module.Options["username"], module.Options["password"]}, err
}
