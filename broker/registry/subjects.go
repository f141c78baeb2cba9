package registry

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/klamm-io/klamm/broker/registry/catalog"
)

// versionReply is a schema with its place.
type versionReply struct {
	Subject string       `json:"subject"`
	Version int32        `json:"version"`
	ID      int32        `json:"id"`
	GUID    catalog.GUID `json:"guid"`
	catalog.Content
	MaxID       int32 `json:"maxId,omitempty"`
	TimestampMs int64 `json:"ts,omitempty"`
	IsDeleted   bool  `json:"deleted,omitempty"`
}

// describe heeds format=serialized, by which clients that cannot parse Protobuf's text get a descriptor.
func (c *call) describe(state *catalog.Catalog, v *catalog.Version) (versionReply, error) {
	reply := versionReply{
		Subject: v.Subject.String(), Version: v.Number, ID: v.ID, GUID: v.GUID, Content: v.Content,
		TimestampMs: v.TimestampMs, IsDeleted: v.IsDeleted,
	}
	if c.query.Get("format") == "serialized" {
		parsed, err := state.Parse(v)
		if err != nil {
			return reply, err
		}
		reply.Text = parsed.Serialized()
	}
	return reply, nil
}

// textOf answers with only the schema of a route that returns a versionReply.
func textOf(whole route) route {
	return func(c *call) (any, error) {
		reply, err := whole(c)
		if err != nil {
			return nil, err
		}
		return rawText(reply.(versionReply).Text), nil
	}
}

// prefix searches every context, unless the path or the prefix names one.
func (c *call) prefix() catalog.Subject {
	if text := c.query.Get("subjectPrefix"); text != "" || c.context != catalog.DefaultContext {
		prefix := catalog.ParseSubject(text, c.context)
		if prefix.Context == catalog.AnyContext && c.context != catalog.DefaultContext {
			prefix.Context = c.context
		}
		return prefix
	}
	return catalog.Subject{Context: catalog.AnyContext}
}

func (c *call) readableSubjects(state *catalog.Catalog) []catalog.Subject {
	return slices.DeleteFunc(state.Subjects(c.prefix(), c.filter()), func(s catalog.Subject) bool {
		return !c.mayReadSubject(s)
	})
}

func listSubjects(c *call) (any, error) {
	return c.read(func(state *catalog.Catalog) (any, error) { return page(c, c.readableSubjects(state)), nil })
}

func listVersions(c *call) (any, error) {
	return c.read(func(state *catalog.Catalog) (any, error) {
		s := state.Resolve(c.subject())
		versions, err := state.Versions(s, c.filter())
		var numbers []int32
		for _, v := range versions {
			numbers = append(numbers, v.Number)
		}
		return page(c, numbers), cmp.Or(c.check(opRead, s), err)
	})
}

// readVersion answers about the version that a search in the path's subject finds.
func (c *call) readVersion(
	search func(*catalog.Catalog, catalog.Subject) (*catalog.Version, error),
	answer func(*catalog.Catalog, *catalog.Version) (any, error),
) (any, error) {
	return c.read(func(state *catalog.Catalog) (any, error) {
		s := state.Resolve(c.subject())
		v, err := search(state, s)
		if err := c.found(state, s, v, err); err != nil {
			return nil, err
		}
		return answer(state, v)
	})
}

func (c *call) whole(state *catalog.Catalog, v *catalog.Version) (any, error) {
	return c.describe(state, v)
}

func (c *call) versionInPath(state *catalog.Catalog, s catalog.Subject) (*catalog.Version, error) {
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	return state.Version(s, number, c.filter())
}

func getVersion(c *call) (any, error) { return c.readVersion(c.versionInPath, c.whole) }

func listReferrers(c *call) (any, error) {
	return c.readVersion(c.versionInPath, func(state *catalog.Catalog, v *catalog.Version) (any, error) {
		var ids []int32
		for _, referrer := range state.Referrers(v, c.filter()) {
			if c.mayRead(state, referrer) {
				ids = append(ids, referrer.ID)
			}
		}
		slices.Sort(ids)
		return page(c, slices.Compact(ids)), nil
	})
}

func getLatestWithMetadata(c *call) (any, error) {
	names, values, properties := c.query["key"], c.query["value"], map[string]string{}
	if len(names) != len(values) {
		return nil, catalog.Errorf(http.StatusBadRequest, "Give one value for each key")
	}
	for i, name := range names {
		properties[name] = values[i]
	}
	return c.readVersion(func(state *catalog.Catalog, s catalog.Subject) (*catalog.Version, error) {
		return state.LatestWith(s, properties, c.filter())
	}, c.whole)
}

// proposal returns the body's schema, as a function of the catalog that its references are sought in.
func (c *call) proposal() (func(*catalog.Catalog) catalog.Proposal, error) {
	var body struct {
		catalog.Proposal
		TagsToAdd    []any `json:"schemaTagsToAdd"`
		TagsToRemove []any `json:"schemaTagsToRemove"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if len(body.TagsToAdd)+len(body.TagsToRemove) > 0 {
		return nil, catalog.Errorf(catalog.NotPermitted, "This registry edits no schema; write the tags in its text")
	}
	return func(state *catalog.Catalog) catalog.Proposal {
		p := body.Proposal
		p.Normalize, p.MayRead = c.flag("normalize"), func(v *catalog.Version) bool { return c.mayRead(state, v) }
		return p
	}, nil
}

func lookUp(c *call) (any, error) {
	proposal, err := c.proposal()
	if err != nil {
		return nil, err
	}
	return c.readVersion(func(state *catalog.Catalog, s catalog.Subject) (*catalog.Version, error) {
		return state.Lookup(s, proposal(state), c.filter())
	}, c.whole)
}

// register needs no more than a lookup if the schema is there already, since serializers
// register all that their schema refers to.
func register(c *call) (any, error) {
	proposal, err := c.proposal()
	if err != nil {
		return nil, err
	}
	return c.write(func(state *catalog.Catalog) (any, []catalog.Record, error) {
		s := state.Resolve(c.subject())
		v, records, err := state.Register(s, proposal(state))
		if err != nil || len(records) > 0 || !c.mayRead(state, v) {
			if err := cmp.Or(c.check(opRegister, s), err); err != nil {
				return nil, nil, err
			}
		}
		reply, err := c.describe(state, v)
		return reply, records, err
	})
}

func checkCompatibility(c *call) (any, error) {
	proposal, err := c.proposal()
	if err != nil {
		return nil, err
	}
	return c.read(func(state *catalog.Catalog) (any, error) {
		s := state.Resolve(c.subject())
		if err := c.check(opRead, s); err != nil {
			return nil, err
		}
		reasons, err := c.incompatibilities(state, s, proposal(state))
		reply := map[string]any{"is_compatible": len(reasons) == 0}
		if c.flag("verbose") {
			reply["messages"] = append([]string{}, reasons...)
		}
		return reply, err
	})
}

func (c *call) incompatibilities(state *catalog.Catalog, s catalog.Subject, p catalog.Proposal) ([]string, error) {
	if c.request.PathValue("version") == "" {
		return state.Check(s, p)
	}
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	return state.CheckAgainst(s, number, p)
}

func deleteSubject(c *call) (any, error) {
	return c.write(func(state *catalog.Catalog) (any, []catalog.Record, error) {
		s := state.Resolve(c.subject())
		if err := c.check(opDelete, s); err != nil {
			return nil, nil, err
		}
		return state.DeleteSubject(s, c.flag("permanent"))
	})
}

func deleteVersion(c *call) (any, error) {
	return c.write(func(state *catalog.Catalog) (any, []catalog.Record, error) {
		s := state.Resolve(c.subject())
		number, err := c.version()
		if err := cmp.Or(c.check(opDelete, s), err); err != nil {
			return nil, nil, err
		}
		return state.DeleteVersion(s, number, c.flag("permanent"))
	})
}
