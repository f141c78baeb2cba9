package client

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/zookeeper"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/scram"
)

// configsOptions are those of kafka-configs.
type configsOptions struct {
	alter, describe bool
	// kinds and names pair up into the entity. A nil name is the default one.
	kinds []string
	names []*string
	added map[string]string
}

func configsScript() *cobra.Command {
	o := configsOptions{added: map[string]string{}}
	command := &cobra.Command{
		Use: "kafka-configs", Short: "--alter with --add-config, and --describe a topic, a broker or SCRAM users",
	}
	flags := command.Flags()
	flags.BoolVar(&o.alter, "alter", false, "change the entity")
	flags.BoolVar(&o.describe, "describe", false, "show what has been set for the entity")
	flags.StringArrayVar(&o.kinds, "entity-type", nil, "topics, brokers, users, clients or ips")
	flags.Func("entity-name", "the entity's name", func(name string) error {
		o.names = append(o.names, &name)
		return nil
	})
	flags.BoolFunc("entity-default", "every entity that has nothing of its own", func(string) error {
		o.names = append(o.names, nil)
		return nil
	})
	for _, kind := range []string{"topic", "client", "broker"} {
		flags.Func(kind, "the entity", func(name string) error {
			o.kinds, o.names = append(o.kinds, kind+"s"), append(o.names, &name)
			return nil
		})
	}
	flags.Func("add-config", "NAME=VALUE,NAME=[VALUE,VALUE]", func(list string) error { return parsePairs(list, o.added) })
	return defineScript(command, o.run)
}

func parsePairs(list string, into map[string]string) error {
	pair := regexp.MustCompile(`^\s*([^=,]+?)\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))\s*(?:,|$)`)
	for list != "" {
		found := pair.FindStringSubmatch(list)
		if found == nil {
			return errors.New("it is not a list of NAME=VALUE")
		}
		into[found[1]], list = found[2]+strings.TrimSpace(found[3]), list[len(found[0]):]
	}
	return nil
}

func (o *configsOptions) run(s *session) error {
	if user := s.connection.user; user != "" { // Kafka's --user names the entity, not the login
		o.kinds, o.names, s.connection.user = append(o.kinds, "users"), append(o.names, &user), ""
	}
	listsUsers := o.describe && len(o.kinds) == 1 && o.kinds[0] == "users"
	if o.alter == o.describe || o.alter == (len(o.added) == 0) || len(o.kinds) == 0 ||
		len(o.kinds) != len(o.names) && !listsUsers {
		return s.unsupported("give one action and an entity")
	}
	credentials, err := o.takeCredentials()
	if err != nil {
		return s.unsupported(err.Error())
	}
	if o.alter {
		err = o.change(s, credentials)
	} else if err = s.awaitBroker(); err == nil && listsUsers {
		err = o.showUsers(s)
	} else if err == nil {
		err = o.showSettings(s)
	}
	return err
}

// takeCredentials moves each MECHANISM=[iterations=N,password=TEXT] out of what is to be added.
func (o *configsOptions) takeCredentials() (credentials []kadm.UpsertSCRAM, err error) {
	for name, value := range o.added {
		hash, isCredential := scram.Named(name)
		if !isCredential {
			continue
		}
		found := regexp.MustCompile(`^(?:iterations=(\d{1,5}),)?password=(.+)$`).FindStringSubmatch(value)
		if found == nil || len(o.kinds) != 1 || o.kinds[0] != "users" || o.names[0] == nil {
			return nil, fmt.Errorf("%s needs one user and [password=TEXT]", name)
		}
		iterations, _ := strconv.Atoi(found[1]) // digits, or none
		credentials = append(credentials, kadm.UpsertSCRAM{
			User: *o.names[0], Password: found[2], Mechanism: kadm.ScramMechanism(hash),
			Iterations: int32(cmp.Or(iterations, scram.MinIterations)),
		})
		delete(o.added, name)
	}
	return credentials, nil
}

func (o *configsOptions) change(s *session, credentials []kadm.UpsertSCRAM) error {
	var err error
	// This needs no broker, and no login on one. The ZooKeeper of Testcontainers' modules is only a stand-in.
	if len(credentials) > 0 && s.zooKeeper() != "" && !isStandIn(s.zooKeeper()) {
		credentials, err = nil, storeInZooKeeper(s, credentials)
	}
	if err == nil && len(credentials)+len(o.added) > 0 {
		err = s.awaitBroker()
	}
	for i := 0; i < len(credentials) && err == nil; i++ { // a request may name a user only once
		results, failure := kadm.NewClient(s.kafka).AlterUserSCRAMs(s.ctx, nil, credentials[i:i+1])
		err = cmp.Or(failure, results.Error())
	}
	if err == nil && len(o.added) > 0 {
		err = o.addSettings(s)
	}
	if err == nil {
		s.line("Completed updating config for %s.", o.subject())
	}
	return err
}

func storeInZooKeeper(s *session, credentials []kadm.UpsertSCRAM) error {
	at, err := s.zooKeeperAccess()
	if err != nil {
		return err
	}
	passwords := map[scram.Mechanism]string{}
	for _, credential := range credentials {
		passwords[scram.Mechanism(credential.Mechanism)] = credential.Password
	}
	return zookeeper.SetUser(s.ctx, at, credentials[0].User, passwords)
}

func isStandIn(zooKeeper string) bool {
	host, _, _ := strings.Cut(zooKeeper, ":")
	return network.IsLoopback(host) && brokerOf(zooKeeper) != nil
}

func (o *configsOptions) subject() string {
	return strings.TrimSuffix(o.kinds[0], "s") + " " + *cmp.Or(o.names[0], new("<default>"))
}

// resource returns false for an entity that has quotas in place of settings.
func (o *configsOptions) resource() (tools.Resource, bool) {
	name := o.names[0]
	switch {
	case len(o.kinds) > 1:
	case o.kinds[0] == "topics" && name != nil:
		return tools.TopicResource(*name), true
	case o.kinds[0] == "brokers" && name == nil:
		return tools.ClusterResource(), true
	case o.kinds[0] == "brokers":
		id, err := strconv.ParseUint(*name, 10, 31)
		return tools.BrokerResource(int32(id)), err == nil
	}
	return tools.Resource{}, false
}

func (o *configsOptions) addSettings(s *session) (err error) {
	if of, ok := o.resource(); ok {
		_, err = tools.AlterSettings(s.ctx, s.kafka, tools.SettingsRequest{Of: of, Set: o.added})
		return err
	}
	request := tools.QuotaRequest{Entity: tools.QuotaEntity{}, Set: map[string]float64{}}
	for i, kind := range o.kinds {
		own, ok := map[string]string{"users": "user", "clients": "client-id", "ips": "ip"}[kind]
		if !ok {
			return s.unsupported("unknown entity")
		}
		request.Entity[own] = o.names[i]
	}
	for name, value := range o.added {
		if request.Set[name], err = strconv.ParseFloat(value, 64); err != nil {
			return fmt.Errorf("the quota %s needs a number", name)
		}
	}
	return tools.AlterQuota(s.ctx, s.kafka, request)
}

func (o *configsOptions) showSettings(s *session) error {
	of, ok := o.resource()
	if !ok {
		return s.unsupported("unknown entity")
	}
	settings, err := tools.DescribeSettings(s.ctx, s.kafka, of)
	if err != nil {
		return err
	}
	s.line("Dynamic configs for %s are:", o.subject())
	for _, setting := range settings {
		if setting.Own {
			s.line("  %s=%s sensitive=%t", setting.Name, setting.Value, setting.Sensitive)
		}
	}
	return nil
}

func (o *configsOptions) showUsers(s *session) error {
	users, err := kadm.NewClient(s.kafka).DescribeUserSCRAMs(s.ctx)
	for _, user := range users.Sorted() {
		if len(o.names) > 0 && (o.names[0] == nil || *o.names[0] != user.User) {
			continue
		}
		var credentials []string
		for _, info := range user.CredInfos {
			credentials = append(credentials, fmt.Sprintf("%s=iterations=%d", info.Mechanism, info.Iterations))
		}
		s.line("SCRAM credential configs for user-principal '%s' are %s", user.User, strings.Join(credentials, ", "))
	}
	return err
}
