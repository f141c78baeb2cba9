package doctor

import (
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/broker/tools"
)

// needsAny reports whether a group has a topology with one of the topics.
func needsAny(group tools.Group, topics []string) bool {
	isNamed := func(t tools.ApplicationTopic) bool { return slices.Contains(topics, t.Name) }
	return group.Application != nil && slices.ContainsFunc(group.Application.Topics, isNamed)
}

// unreadyTopology finds a Kafka Streams application that runs and gets no tasks.
func unreadyTopology(group tools.Group) []Finding {
	if group.State != "NotReady" || group.Application == nil {
		return nil
	}
	var sources, internal, sizes []string
	for _, topic := range group.Application.Topics {
		switch about := fmt.Sprintf("the %s topic %q", topic.Role, topic.Name); {
		case topic.Partitions > 0:
			sizes = append(sizes, about+" has "+tools.Plural(topic.Partitions, "partition"))
		case topic.Role == tools.SourceTopic:
			sources = append(sources, about+" is missing")
		default:
			internal = append(internal, about+" is missing")
		}
	}
	const sizeRule = "Topics that are joined need the same number of partitions, and a changelog that of its input."
	finding := Finding{
		Kind: UnreadyTopology, Severity: Warning, Group: group.Name,
		Summary:  fmt.Sprintf("Streams group %q runs no tasks, since its topics do not fit its topology", group.Name),
		Evidence: examples(append(internal, sizes...)),
		Remedy:   sizeRule + " The application's log says which topic stands in the way.",
	}
	if len(sources) > 0 {
		finding.Evidence = examples(sources)
		finding.Remedy = "Create the source topics, or correct their names in the application."
	} else if len(internal) > 0 {
		finding.Remedy = "The broker makes internal topics if the application has the right to create them, " +
			"and there are brokers enough for their replicas. " + finding.Remedy
	}
	return []Finding{finding}
}
