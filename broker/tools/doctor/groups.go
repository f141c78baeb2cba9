package doctor

import (
	"fmt"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/tools"
)

func idleMembers(group tools.Group) []Finding {
	// While a group rebalances its members hold nothing, and other protocols assign no partitions.
	if !strings.EqualFold(group.State, "Stable") || group.Protocol != "consumer" {
		return nil
	}
	var idle []string
	assigned := 0
	for _, m := range group.Members {
		if len(m.Assignment) == 0 {
			idle = append(idle, fmt.Sprintf("client %q at %q has no partition", m.ClientID, m.Host))
		}
		for _, partitions := range m.Assignment {
			assigned += len(partitions)
		}
	}
	if len(idle) == 0 {
		return nil
	}
	remedy := "A partition goes to one member only. Unless they are spares, run fewer consumers, or move to more partitions with klamm topic copy."
	if assigned == 0 {
		remedy = "Check that the topics that they subscribe to exist, and that they may read them."
	} else if assigned >= len(group.Members) {
		remedy = "There are partitions enough. Check that all members subscribe to the same topics, and prefer the sticky or uniform assignor to range, which deals out each topic alone."
	}
	return []Finding{{
		Kind: IdleMembers, Severity: Warning, Group: group.Name,
		Summary:  fmt.Sprintf("Group %q has %s", group.Name, tools.Plural(len(idle), "idle member")),
		Evidence: append([]string{fmt.Sprintf("%s for %s", tools.Plural(len(group.Members), "member"), tools.Plural(assigned, "partition"))}, examples(idle)...),
		Remedy:   remedy,
	}}
}

func overtakenOffsets(group tools.Group) []Finding {
	var evidence []string
	var missed int64
	for _, o := range group.Offsets {
		if o.Committed != tools.Unknown && o.Committed < o.StartOffset {
			missed += o.StartOffset - o.Committed
			evidence = append(evidence, fmt.Sprintf("partition %d of %q: committed %d, but the log starts at %d", o.Partition, o.Topic, o.Committed, o.StartOffset))
		}
	}
	if missed == 0 {
		return nil
	}
	return []Finding{{
		Kind: OvertakenOffsets, Severity: Critical, Group: group.Name,
		Summary:  fmt.Sprintf("Group %q has lost %s, deleted before it got there", group.Name, tools.Plural(missed, "record")),
		Evidence: examples(evidence),
		Remedy: "With auto.offset.reset=latest, its consumers will also skip what is still stored: klamm group seek with --to start, " +
			"for these partitions, prevents that. Keep records for longer than the group can be away, or delete the group if it is not used.",
	}}
}

// pursuit is a partition in which a group has yet to reach what was the end at the first look.
type pursuit struct{ first, last tools.GroupOffset }

// pursuits leaves out a consumer that keeps up, since its next commit passes that end.
func pursuits(first, last snapshot) map[string][]pursuit {
	type key struct {
		group string
		place
	}
	before := map[key]tools.GroupOffset{}
	for _, g := range first.groups {
		for _, o := range g.Offsets {
			before[key{g.Name, place{o.Topic, o.Partition}}] = o
		}
	}
	behind := map[string][]pursuit{}
	for _, g := range last.groups {
		for _, o := range g.Offsets {
			if was := before[key{g.Name, place{o.Topic, o.Partition}}]; was.Lag > 0 && o.Lag > 0 && o.Committed < was.EndOffset && !heldByMarker(was, o) {
				behind[g.Name] = append(behind[g.Name], pursuit{was, o})
			}
		}
	}
	return behind
}

// heldByMarker allows for a consumer that commits the offset after its last record,
// which stays one short of the end behind a transaction's marker.
func heldByMarker(first, last tools.GroupOffset) bool { return first.Lag == 1 && last.Lag == 1 }

func growingLag(first, last snapshot) (findings []Finding) {
	behind := pursuits(first, last)
	for _, group := range last.groups {
		var evidence []string
		var before, after, read int64
		for _, p := range behind[group.Name] {
			if p.last.Lag > p.first.Lag && p.first.Lag > 1 {
				before, after, read = before+p.first.Lag, after+p.last.Lag, read+p.last.Committed-p.first.Committed
				evidence = append(evidence, fmt.Sprintf("partition %d of %q: %s written, %s read, lag now %s", p.last.Partition, p.last.Topic,
					tools.FormatCount(p.last.EndOffset-p.first.EndOffset), tools.FormatCount(max(0, p.last.Committed-p.first.Committed)), tools.FormatCount(p.last.Lag)))
			}
		}
		if len(evidence) == 0 {
			continue
		}
		remedy := "Its consumers are slower than the producers. Add consumers, up to one for each partition, or make them faster."
		if len(group.Members) == 0 {
			remedy = "The group has no members. Start its consumers, or delete it if it is not used."
		} else if read <= 0 {
			remedy = "Its consumers have committed nothing there in that time. Look for one that is stuck on a record, or behind an open transaction."
		}
		findings = append(findings, Finding{
			Kind: GrowingLag, Severity: Warning, Group: group.Name,
			Summary: fmt.Sprintf("Group %q is falling behind: its lag in %s grew from %s to %s in %v", group.Name, tools.Plural(len(evidence), "partition"),
				tools.FormatCount(before), tools.FormatCount(after), last.at.Sub(first.at).Round(time.Second)),
			Evidence: examples(evidence), Remedy: remedy,
		})
	}
	return findings
}
