package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/registry"
	"github.com/klamm-io/klamm/broker/seed"
	"github.com/klamm-io/klamm/protocol"
)

// declare adds the topics and users of the seed file, the flags and the
// variables. A topic that several of them name is made as the first says.
func (f *serveFlags) declare(options *launch.Options, file *seed.File, env config.Environment) error {
	settings, _, err := config.Load(options.Settings)
	if err != nil {
		return err
	}
	// Brokers may wait for a lone controller to be ready, so it cannot wait for them.
	// Variables and a seed file tend to be shared by all nodes; flags are not.
	if settings.HasRole("broker") {
		options.Topics = file.Topics()
		if file.NeedsApplying() {
			options.Prepare = func(ctx context.Context, cluster *launch.Cluster) error {
				return registry.ApplySeed(ctx, cluster, file)
			}
		}
	}
	for _, text := range f.topics {
		topic, err := parseTopic(text)
		if err != nil {
			return fmt.Errorf("--topic %q: %w", text, err)
		}
		options.Topics = append(options.Topics, topic)
	}
	for _, text := range env.TopicsToCreate() {
		topic, err := parseTopicWithPolicy(text)
		if err != nil {
			return fmt.Errorf("%s has %q: %w", config.CreateTopicsVariable, text, err)
		}
		if settings.HasRole("broker") {
			options.Topics = append(options.Topics, topic)
		}
	}
	return f.declareUsers(options, file, env, settings)
}

func (f *serveFlags) declareUsers(
	options *launch.Options, file *seed.File, env config.Environment, settings *config.Values,
) error {
	for _, text := range f.users {
		name, password, _ := strings.Cut(text, ":")
		if name == "" || password == "" {
			return errors.New("--user needs NAME:PASSWORD") // the text may be a password
		}
		options.Users = append(options.Users, auth.User{Name: name, Password: password})
	}
	// Where the settings already say which listeners have SASL, the seed leaves that alone.
	if !slices.ContainsFunc(settings.Listeners(), config.Listener.UsesSASL) {
		options.Users = append(options.Users, file.Users...)
		return nil
	}
	logins, err := env.Logins()
	for _, login := range logins {
		options.Logins = append(options.Logins, auth.User(login))
	}
	options.Logins = append(options.Logins, file.Users...)
	if err == nil && env.IsBitnamis() && len(options.Logins)+len(options.Users) == 0 {
		return checkHasOtherLogins(settings)
	}
	return err
}

// checkHasOtherLogins refuses a set-up whose clients can only be counting on Bitnami's default user.
func checkHasOtherLogins(settings *config.Values) error {
	for _, l := range settings.Listeners() {
		hasLogins := func(mechanism string) bool {
			module, _ := settings.JAAS(l.Name, mechanism)
			return module != "" || mechanism == auth.OAuthBearer
		}
		if l.UsesSASL() && !settings.IsControllerListener(l.Name) &&
			!slices.ContainsFunc(config.SASLMechanisms.Get(settings.ForListener(l.Name)), hasLogins) {
			return fmt.Errorf("the listener %s has SASL and no user, and Bitnami's default password is public, so it "+
				"is not assumed; set KAFKA_CLIENT_USERS and KAFKA_CLIENT_PASSWORDS", l.Name)
		}
	}
	return nil
}

func parseTopic(text string) (node.Topic, error) {
	parts := strings.SplitN(text, ":", 3)
	topic := node.Topic{Name: parts[0]}
	if err := protocol.ValidateTopicName(topic.Name); err != nil {
		return topic, fmt.Errorf("%s", *protocol.Message(err))
	}
	if len(parts) > 1 {
		partitions, err := strconv.ParseInt(parts[1], 10, 32)
		if topic.Partitions = int32(partitions); err != nil || partitions < 1 {
			return topic, fmt.Errorf("%q is not a partition count; write NAME[:PARTITIONS[:REPLICAS]]", parts[1])
		}
	}
	if len(parts) > 2 {
		replicas, err := strconv.ParseInt(parts[2], 10, 16)
		if topic.Replicas = int16(replicas); err != nil || replicas < 1 {
			return topic, fmt.Errorf("%q is not a replica count; write NAME[:PARTITIONS[:REPLICAS]]", parts[2])
		}
	}
	return topic, nil
}

// parseTopicWithPolicy takes a cleanup policy as a fourth part.
func parseTopicWithPolicy(text string) (node.Topic, error) {
	parts := strings.SplitN(text, ":", 4)
	topic, err := parseTopic(strings.Join(parts[:min(3, len(parts))], ":"))
	topic.Origin = config.CreateTopicsVariable
	if err == nil && len(parts) == 4 && parts[3] != "" {
		topic.Settings = map[string]string{config.TopicCleanupPolicy.Name(): parts[3]}
	}
	return topic, err
}
