package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// Level says which versions a new one must fit, and in which direction.
type Level string

// levels lists them all. Backward means that the new schema reads old data, and forward that
// old schemas read new data. A transitive level checks every version, and the others the latest.
var levels = []Level{
	"NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE",
}

const defaultLevel Level = "BACKWARD"

const maxReasons = 100

func (l Level) isTransitive() bool { return strings.HasSuffix(string(l), "_TRANSITIVE") }

func (l Level) looks(direction string) bool {
	return strings.HasPrefix(string(l), direction) || strings.HasPrefix(string(l), "FULL")
}

// history returns the versions that a candidate must fit, from the newest.
func (c *Catalog) history(n *candidate) (versions []*Version) {
	group := n.config.CompatibilityGroup
	for _, v := range slices.Backward(c.subjects[n.subject]) {
		if v.IsDeleted || group != "" && v.Metadata.property(group) != n.Metadata.property(group) {
			continue
		}
		if versions = append(versions, v); !n.config.Level.isTransitive() {
			break
		}
	}
	return versions
}

// incompatibilities explains the first version that the candidate does not fit.
func (c *Catalog) incompatibilities(n *candidate, versions []*Version) (reasons []string, err error) {
	level := n.config.Level
	if level == "NONE" {
		return nil, nil
	}
	explain := func(found []schema.Incompatibility, format string, number int32) {
		for _, reason := range found[:min(len(found), maxReasons)] {
			reasons = append(reasons, fmt.Sprintf(format, number)+": "+reason.String())
		}
	}
	for _, v := range versions {
		old, err := c.Parse(v)
		if err != nil {
			return nil, err
		}
		if level.looks("BACKWARD") {
			explain(n.parsed.CanRead(old), "the new schema cannot read what version %d wrote", v.Number)
		}
		if level.looks("FORWARD") {
			explain(old.CanRead(n.parsed), "version %d cannot read what the new schema writes", v.Number)
		}
		if len(reasons) > 0 {
			return append(reasons, "the compatibility level is "+string(level)), nil
		}
	}
	return nil, nil
}

// Check returns why Register would refuse a schema as incompatible, or nothing.
func (c *Catalog) Check(s Subject, p Proposal) ([]string, error) {
	n, err := c.candidate(s, p)
	if err != nil {
		return nil, err
	}
	n.inherit(p, c.latest(s, Live))
	return c.incompatibilities(n, c.history(n))
}

// CheckAgainst tests one version. Anything fits the Latest of a subject that has none.
func (c *Catalog) CheckAgainst(s Subject, number int32, p Proposal) ([]string, error) {
	var versions []*Version
	if v, err := c.Version(s, number, Live); err == nil {
		versions = append(versions, v)
	} else if number != Latest {
		return nil, errNoVersion(number)
	}
	n, err := c.candidate(s, p)
	if err != nil {
		return nil, err
	}
	return c.incompatibilities(n, versions)
}
