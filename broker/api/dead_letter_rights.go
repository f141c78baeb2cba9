package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
)

// Brokers write dead letters with their own rights, so the rights are asked of whoever changes a
// group's settings. Restating a setting, or turning it off, needs none.

// checkDeadLetterTopic keeps the owner of a group from writing to another team's topic.
func checkDeadLetterTopic(c *call, group, value string) error {
	setting, present := config.GroupDeadLetterTopic, c.view.GroupSettings(group)
	topic := setting.Get(c.view.Settings.Group(map[string]string{setting.Name(): value}))
	switch {
	case topic == "" || topic == setting.Get(present):
		return nil
	case config.GroupDeadLetterCopy.Get(present):
		if err := checkMayDirectCopies(c); err != nil {
			return err
		}
	}
	if c.principal.may(opAlterConfigs, kmsg.ACLResourceTypeTopic, topic) {
		return nil
	}
	return c.principal.checkTopic(opWrite, topic)
}

func checkDeadLetterCopy(c *call, group, value string) error {
	setting := config.GroupDeadLetterCopy
	isAsked := setting.Get(c.view.Settings.Group(map[string]string{setting.Name(): value}))
	if !isAsked || setting.Get(c.view.GroupSettings(group)) {
		return nil
	}
	return checkMayDirectCopies(c)
}

// checkMayDirectCopies asks for the right to grant any other. Copies come from whichever topics
// the group reads later, so no right on a topic would do.
func checkMayDirectCopies(c *call) error { return c.principal.checkCluster(opAlter) }
