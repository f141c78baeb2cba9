package client

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

const defaultScramIterations = 4096

func configsScript() *cobra.Command {
	command := &cobra.Command{Use: "kafka-configs", Short: "--alter a user to --add-config a SCRAM password"}
	flags := command.Flags()
	alter := flags.Bool("alter", false, "change the entity")
	kind := flags.String("entity-type", "", "users")
	name := flags.String("entity-name", "", "the user's name")
	added := flags.String("add-config", "", "the credentials")
	return defineScript(command, func(s *session) error {
		if *name == "" { // Kafka's --user names the entity, not the login
			*kind, *name, s.connection.user = "users", s.connection.user, ""
		}
		credentials := parseCredentials(*name, *added)
		if !*alter || *kind != "users" || *name == "" || credentials == nil {
			return s.unsupported("unknown action")
		}
		if err := s.awaitBroker(); err != nil {
			return err
		}
		for _, credential := range credentials { // a request may name a user only once
			results, err := kadm.NewClient(s.kafka).AlterUserSCRAMs(s.ctx, nil, []kadm.UpsertSCRAM{credential})
			if err = cmp.Or(err, results.Error()); err != nil {
				return err
			}
		}
		s.line("Completed updating config for user %s.", *name)
		return nil
	})
}

// parseCredentials reads a list of MECHANISM=[iterations=N,password=TEXT]. It returns nil if there is more in it.
func parseCredentials(user, list string) (credentials []kadm.UpsertSCRAM) {
	credential := regexp.MustCompile(`SCRAM-SHA-(256|512)=\[(?:iterations=(\d{1,5}),)?password=([^\]]+)\]`)
	if strings.Trim(credential.ReplaceAllString(list, ""), ", ") != "" {
		return nil
	}
	for _, found := range credential.FindAllStringSubmatch(list, -1) {
		iterations, _ := strconv.Atoi(found[2]) // digits, or none
		credentials = append(credentials, kadm.UpsertSCRAM{
			User: user, Password: found[3], Iterations: int32(cmp.Or(iterations, defaultScramIterations)),
			Mechanism: map[string]kadm.ScramMechanism{"256": kadm.ScramSha256, "512": kadm.ScramSha512}[found[1]],
		})
	}
	return credentials
}
