package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestListenersByProtocolName(t *testing.T) {
	v := loadQuietly(t, Sources{root: t.TempDir(), Environment: environmentOf(`KLAMM_CONTAINER=true
KAFKA_ZOOKEEPER_CONNECT=zookeeper:2181
KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=NEAR:PLAINTEXT,FAR:SSL
KAFKA_ADVERTISED_PROTOCOL_NAME=FAR
KAFKA_ADVERTISED_HOST_NAME=shop.test
KAFKA_ADVERTISED_PORT=19092
KAFKA_PROTOCOL_NAME=NEAR`)})
	require.Equal(t, []Listener{{"FAR", "", 19092, "SSL"}, {"NEAR", "", 9092, "PLAINTEXT"}}, v.Listeners())
	require.Equal(t, "shop.test:19092", v.AdvertisedListeners()[0].Address())
	require.Equal(t, "NEAR", v.InterBrokerListener())
}

func TestZooKeeperAccess(t *testing.T) {
	path := writeUnder(t, t.TempDir(), "jaas.conf", `Client { DigestLoginModule required username="kafka" password="a"; };`)
	accessOf := func(variables string) ZooKeeperAccess {
		env := environmentOf("KAFKA_ZOOKEEPER_CONNECT=zk:2181\n" + variables)
		access, err := loadQuietly(t, Sources{root: t.TempDir(), Environment: env}).ZooKeeperAccess(env)
		require.NoError(t, err)
		return access
	}
	require.Equal(t, ZooKeeperAccess{Address: "zk:2181"}, accessOf("KAFKA_ZOOKEEPER_SSL_CLIENT_ENABLE=false"))
	require.Equal(t, ZooKeeperAccess{Address: "zk:2181", Login: Login{"kafka", "a"}, SetsACL: true},
		accessOf("KAFKA_ZOOKEEPER_SET_ACL=true\nKAFKA_OPTS="+jaasFileOption+path))
	access := accessOf("KAFKA_ZOOKEEPER_SSL_CLIENT_ENABLE=true\nKAFKA_ZOOKEEPER_SSL_TRUSTSTORE_LOCATION=/ca.jks")
	require.Equal(t, "/ca.jks", access.TLS[TrustStoreLocation.Name()])
	access = accessOf("KAFKA_ZOOKEEPER_PROTOCOL=SASL_SSL\nKAFKA_ZOOKEEPER_USER=u\nKAFKA_ZOOKEEPER_PASSWORD=p")
	require.Equal(t, Login{"u", "p"}, access.Login)
	require.NotNil(t, access.TLS)
}
