package registry

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/registry/catalog"
)

// knownSchemaPatience is how long a schema that this node holds waits for news of its deletion.
const knownSchemaPatience = time.Second

// holders finds the versions that the id or GUID in a path stands for.
type holders func(*catalog.Catalog) ([]*catalog.Version, error)

func (c *call) hint() catalog.Subject { return catalog.ParseSubject(c.query.Get("subject"), c.context) }

func (c *call) withID(state *catalog.Catalog) ([]*catalog.Version, error) {
	text := c.request.PathValue("id")
	if id, err := strconv.ParseInt(text, 10, 32); err == nil {
		if versions := state.WithID(int32(id), c.hint()); len(versions) > 0 {
			return versions, nil
		}
	}
	return nil, catalog.ErrNoSchema(text)
}

func (c *call) withGUID(state *catalog.Catalog) ([]*catalog.Version, error) {
	text := c.request.PathValue("guid")
	if guid, err := hex.DecodeString(strings.ReplaceAll(text, "-", "")); err == nil && len(guid) == len(catalog.GUID{}) {
		if versions := state.WithGUID(catalog.GUID(guid)); len(versions) > 0 {
			return versions, nil
		}
	}
	return nil, catalog.ErrNoSchema(text)
}

func (c *call) errUnreadable() error {
	return catalog.Errorf(catalog.Forbidden, "%s needs %s on a topic that has this schema", c.identity.Principal(), opRead)
}

// firstReadable prefers the hint's subject.
func (c *call) firstReadable(state *catalog.Catalog, versions []*catalog.Version) *catalog.Version {
	if hint := c.hint(); !hint.IsContext() {
		for _, v := range slices.Backward(versions) {
			if v.Subject.Name == hint.Name && c.mayRead(state, v) {
				return v
			}
		}
	}
	if at := slices.IndexFunc(versions, func(v *catalog.Version) bool { return c.mayRead(state, v) }); at >= 0 {
		return versions[at]
	}
	return nil
}

// getSchema keeps consumers going while the topic has no leader. An id never changes its
// meaning, so a schema that is known is the right answer even then.
func (c *call) getSchema(find holders) (reply any, err error) {
	answer := func(state *catalog.Catalog) (any, error) {
		versions, err := find(state)
		if err != nil {
			return nil, err
		}
		v := c.firstReadable(state, versions)
		if v == nil {
			return nil, c.errUnreadable()
		}
		reply, err := c.describe(state, v)
		if c.flag("fetchMaxId") {
			reply.MaxID = state.HighestID(v.Subject.Context)
		}
		return reply, err
	}
	if c.store.View(func(state *catalog.Catalog) { _, err = find(state) }); err != nil {
		return c.read(answer)
	}
	ctx, cancel := context.WithTimeout(c.ctx, knownSchemaPatience)
	defer cancel()
	_ = c.store.Sync(ctx)
	c.store.View(func(state *catalog.Catalog) { reply, err = answer(state) })
	return reply, err
}

func getByID(c *call) (any, error) { return c.getSchema(c.withID) }

func getByGUID(c *call) (any, error) { return c.getSchema(c.withGUID) }

// listHolders describes, in order and once each, the versions that the caller may read.
func listHolders[T comparable](c *call, find holders, f catalog.Filter, describe func(*catalog.Version) T) (any, error) {
	return c.read(func(state *catalog.Catalog) (any, error) {
		versions, err := find(state)
		if err != nil {
			return nil, err
		}
		versions = slices.DeleteFunc(slices.Clone(versions), func(v *catalog.Version) bool { return !c.mayRead(state, v) })
		if len(versions) == 0 {
			return nil, c.errUnreadable()
		}
		slices.SortFunc(versions, (*catalog.Version).Compare)
		var described []T
		for _, v := range versions {
			if f.Admits(v) {
				described = append(described, describe(v))
			}
		}
		return page(c, slices.Compact(described)), nil
	})
}

func listSubjectsOfID(c *call) (any, error) {
	return listHolders(c, c.withID, c.filter(), func(v *catalog.Version) catalog.Subject { return v.Subject })
}

func listVersionsOfID(c *call) (any, error) {
	type place struct {
		Subject catalog.Subject `json:"subject"`
		Version int32           `json:"version"`
	}
	return listHolders(c, c.withID, c.filter(), func(v *catalog.Version) place { return place{v.Subject, v.Number} })
}

func listIDsOfGUID(c *call) (any, error) {
	type contextID struct {
		Context string `json:"context"`
		ID      int32  `json:"id"`
	}
	return listHolders(c, c.withGUID, catalog.WithDeleted, func(v *catalog.Version) contextID {
		return contextID{v.Subject.Context, v.ID}
	})
}

func listSchemas(c *call) (any, error) {
	return c.read(func(state *catalog.Catalog) (any, error) {
		var all []*catalog.Version
		for _, s := range c.readableSubjects(state) {
			versions, _ := state.Versions(s, c.filter()) // it has some, or it would not be listed
			if c.flag("latestOnly") {
				versions = versions[len(versions)-1:]
			}
			all = append(all, versions...)
		}
		if ruleType := c.query.Get("ruleType"); ruleType != "" {
			all = slices.DeleteFunc(all, func(v *catalog.Version) bool { return !v.RuleSet.HasType(ruleType) })
		}
		replies := []versionReply{}
		var failure error
		for _, v := range page(c, all) {
			reply, err := c.describe(state, v)
			replies, failure = append(replies, reply), cmp.Or(failure, err)
		}
		return replies, failure
	})
}
