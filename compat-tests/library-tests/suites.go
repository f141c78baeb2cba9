package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// kafkaVersion is what the suites are told that either broker is.
const kafkaVersion = "4.4.0"

// suite is one library's tests, and the cluster that its own CI gives them.
type suite struct {
	name      string
	packages  []string
	buildTags string
	// programs gives the import path of each further program that prepare starts.
	programs map[string]string
	// fixedPorts is set if the tests can run only in a network namespace.
	fixedPorts bool
	// prepare starts what the tests need, and returns their environment.
	prepare func(context.Context, *job) ([]string, error)
}

var suites = []suite{
	{
		name:     "franz-go",
		packages: []string{"github.com/twmb/franz-go/pkg/kgo"},
		prepare:  prepareFranzGo,
	},
	{
		name:       "sarama",
		packages:   []string{"github.com/IBM/sarama"},
		buildTags:  "functional",
		programs:   map[string]string{"toxiproxy": "github.com/Shopify/toxiproxy/v2/cmd/server"},
		fixedPorts: true,
		prepare:    prepareSarama,
	},
	{
		name: "kafka-go",
		packages: []string{ // Its other packages use no broker.
			"github.com/segmentio/kafka-go",
			"github.com/segmentio/kafka-go/compress",
			"github.com/segmentio/kafka-go/sasl",
			"github.com/segmentio/kafka-go/topics",
		},
		fixedPorts: true,
		prepare:    prepareKafkaGo,
	},
}

func suiteNamed(name string) (suite, error) {
	var names []string
	for _, s := range suites {
		if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	return suite{}, fmt.Errorf("there is no suite %q, only %s", name, strings.Join(names, ", "))
}

func prepareFranzGo(ctx context.Context, j *job) ([]string, error) {
	const user, password = "franz", "franz-password"
	environment := []string{"KGO_LOG_LEVEL=none", "KGO_TEST_SCRAM=" + user + ":" + password}
	brokers := 3
	if j.Options.Quick {
		brokers = 1
		environment = append(environment, "KGO_TEST_RECORDS=5000")
	}
	settings := saslSettings()
	maps.Copy(settings, map[string]string{
		"group.share.delivery.count.limit":         "10", // The tests release some records more often than the default allows.
		"group.consumer.heartbeat.interval.ms":     "1000",
		"group.consumer.min.heartbeat.interval.ms": "1000",
	})
	settings["sasl.enabled.mechanisms"] += ",OAUTHBEARER"
	settings["listener.name.second.oauthbearer.sasl.jaas.config"] =
		`org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";`
	nodes, err := freeNodes(brokers, settings)
	if err != nil {
		return nil, err
	}
	if err := j.startCluster(ctx, nodes); err != nil {
		return nil, err
	}
	environment = append(environment, "KGO_TEST_OAUTH_SEEDS="+nodes[0].secondAddr)
	environment = append(environment, "KGO_SEEDS="+nodes[0].addr, "KGO_TEST_SCRAM_SEEDS="+nodes[0].secondAddr, "KGO_TEST_RF="+strconv.Itoa(brokers))
	return environment, addUser(ctx, nodes, user, password, kadm.ScramSha256)
}

// prepareSarama puts each of five brokers behind a proxy, with which the tests break connections.
func prepareSarama(ctx context.Context, j *job) ([]string, error) {
	const toxiproxyURL, firstProxyPort = "http://127.0.0.1:8474", 29091
	nodes, err := freeNodes(5, map[string]string{
		"auto.create.topics.enable":                "false",
		"default.replication.factor":               "2",
		"offsets.topic.replication.factor":         "2",
		"transaction.state.log.replication.factor": "2",
		"transaction.state.log.min.isr":            "1",
		"replica.selector.class":                   "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	})
	if err != nil {
		return nil, err
	}
	if err := j.launch("toxiproxy", exec.Command(j.Options.program("toxiproxy"), "-host", "127.0.0.1", "-port", "8474")); err != nil {
		return nil, err
	}
	for i, n := range nodes {
		n.settings["broker.rack"] = strconv.Itoa(i + 1)
		n.settings["advertised.listeners"] = fmt.Sprintf("PLAINTEXT://%s,SECOND://localhost:%d", n.addr, firstProxyPort+i)
		proxy := fmt.Sprintf(`{"name": "kafka%d", "listen": "127.0.0.1:%d", "upstream": %q}`, i+1, firstProxyPort+i, n.secondAddr)
		if err := await(ctx, func() error { return create(toxiproxyURL+"/proxies", proxy) }); err != nil {
			return nil, err
		}
	}
	return []string{"TOXIPROXY_ADDR=" + toxiproxyURL, "KAFKA_VERSION=" + kafkaVersion}, j.startCluster(ctx, nodes)
}

func create(url, document string) error {
	response, err := http.Post(url, "application/json", strings.NewReader(document))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusCreated {
		err = fmt.Errorf("POST %s: %s", url, response.Status)
	}
	_ = response.Body.Close() // nothing was read from it
	return err
}

func prepareKafkaGo(ctx context.Context, j *job) ([]string, error) {
	settings := saslSettings()
	settings["sasl.enabled.mechanisms"] += ",PLAIN"
	maps.Copy(settings, map[string]string{
		"advertised.listeners":                        "PLAINTEXT://localhost:9092,SECOND://localhost:9093",
		"group.initial.rebalance.delay.ms":            "3000", // Kafka's default, on which a test depends.
		"message.max.bytes":                           "200000000",
		"authorizer.class.name":                       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found":              "true",
		"super.users":                                 "User:adminscram256;User:adminscram512;User:adminplain",
		"listener.name.second.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_adminplain="admin-secret";`,
	})
	nodes := []node{{addr: "127.0.0.1:9092", secondAddr: "127.0.0.1:9093", controllerAddr: "127.0.0.1:9094", settings: settings}}
	if err := j.startCluster(ctx, nodes); err != nil {
		return nil, err
	}
	if err := addUser(ctx, nodes, "adminscram256", "admin-secret-256", kadm.ScramSha256); err != nil {
		return nil, err
	}
	environment := []string{"KAFKA_VERSION=" + kafkaVersion, "KAFKA_SKIP_NETTEST=1"}
	return environment, addUser(ctx, nodes, "adminscram512", "admin-secret-512", kadm.ScramSha512)
}
