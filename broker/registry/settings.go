package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/catalog"
)

// configUpdate is a Config as a PUT spells it, and as it is echoed.
type configUpdate struct {
	catalog.Config
	Compatibility catalog.Level `json:"compatibility,omitempty"`
	Policy        string        `json:"compatibilityPolicy,omitempty"`
}

type modeBody struct {
	Mode catalog.Mode `json:"mode"`
}

// readSetting answers with what the path's subject has of its own, or with what governs it.
func (c *call) readSetting(answer func(state *catalog.Catalog, s catalog.Subject, isOwn bool) (any, error)) (any, error) {
	s := c.subject()
	if err := c.check(opRead, s); err != nil {
		return nil, err
	}
	isOwn := c.request.PathValue("subject") != "" && s.String() != "" && !c.flag("defaultToGlobal")
	return c.read(func(state *catalog.Catalog) (any, error) { return answer(state, s, isOwn) })
}

func (c *call) writeSetting(decide func(*catalog.Catalog, catalog.Subject) (any, []catalog.Record, error)) (any, error) {
	s := c.subject()
	if err := c.check(opConfigure, s); err != nil {
		return nil, err
	}
	return c.write(func(state *catalog.Catalog) (any, []catalog.Record, error) { return decide(state, s) })
}

func getConfig(c *call) (any, error) {
	return c.readSetting(func(state *catalog.Catalog, s catalog.Subject, isOwn bool) (any, error) {
		if isOwn {
			return state.OwnConfig(s)
		}
		return state.EffectiveConfig(s), nil
	})
}

func setConfig(c *call) (any, error) {
	var update configUpdate
	if err := c.decode(&update); err != nil {
		return nil, err
	}
	if update.Policy != "" {
		return nil, catalog.Errorf(catalog.NotPermitted, "This registry does not support compatibilityPolicy")
	}
	config := update.Config
	config.Level = catalog.Level(strings.ToUpper(string(cmp.Or(update.Compatibility, update.Level))))
	update.Compatibility, update.Level = config.Level, ""
	return c.writeSetting(func(state *catalog.Catalog, s catalog.Subject) (any, []catalog.Record, error) {
		records, err := state.SetConfig(s, config)
		return update, records, err
	})
}

func deleteConfig(c *call) (any, error) {
	return c.writeSetting(func(state *catalog.Catalog, s catalog.Subject) (any, []catalog.Record, error) {
		return state.DeleteConfig(s)
	})
}

func getMode(c *call) (any, error) {
	return c.readSetting(func(state *catalog.Catalog, s catalog.Subject, isOwn bool) (any, error) {
		if isOwn {
			mode, err := state.OwnMode(s)
			return modeBody{mode}, err
		}
		return modeBody{state.EffectiveMode(s)}, nil
	})
}

func setMode(c *call) (any, error) {
	var body modeBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	mode, err := catalog.ParseMode(string(body.Mode))
	if err == nil && mode == catalog.Import { // an import chooses ids, which the whole context shares
		err = c.check(opConfigure, catalog.Subject{Context: c.subject().Context})
	}
	if err != nil {
		return nil, err
	}
	return c.writeSetting(func(state *catalog.Catalog, s catalog.Subject) (any, []catalog.Record, error) {
		records, err := state.SetMode(s, mode, c.flag("force"))
		return modeBody{mode}, records, err
	})
}

func deleteMode(c *call) (any, error) {
	return c.writeSetting(func(state *catalog.Catalog, s catalog.Subject) (any, []catalog.Record, error) {
		mode, records, err := state.DeleteMode(s, c.flag("recursive"))
		return modeBody{mode}, records, err
	})
}

func listContexts(c *call) (any, error) {
	return c.read(func(state *catalog.Catalog) (any, error) {
		prefix := catalog.ParseContext(c.query.Get("contextPrefix"))
		return page(c, slices.DeleteFunc(state.Contexts(), func(name string) bool {
			return !strings.HasPrefix(name, prefix)
		})), nil
	})
}

func deleteContext(c *call) (any, error) {
	return c.writeSetting(func(state *catalog.Catalog, _ catalog.Subject) (any, []catalog.Record, error) {
		records, err := state.DeleteContext(catalog.ParseContext(c.request.PathValue("context")))
		return nil, records, err
	})
}
