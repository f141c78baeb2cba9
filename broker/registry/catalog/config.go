package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// Config governs a subject or a context. A field that is not set comes from the next wider scope.
type Config struct {
	// Alias makes the subject another name for this one.
	Alias              *string   `json:"alias,omitempty"`
	Normalize          *bool     `json:"normalize,omitempty"`
	ValidateFields     *bool     `json:"validateFields,omitempty"`
	Level              Level     `json:"compatibilityLevel,omitempty"`
	CompatibilityGroup string    `json:"compatibilityGroup,omitempty"`
	DefaultMetadata    *Metadata `json:"defaultMetadata,omitempty"`
	OverrideMetadata   *Metadata `json:"overrideMetadata,omitempty"`
	DefaultRuleSet     *RuleSet  `json:"defaultRuleSet,omitempty"`
	OverrideRuleSet    *RuleSet  `json:"overrideRuleSet,omitempty"`
}

// over fills in what f leaves out.
func (f Config) over(below Config) Config {
	return Config{
		Alias:              cmp.Or(f.Alias, below.Alias),
		Normalize:          cmp.Or(f.Normalize, below.Normalize),
		ValidateFields:     cmp.Or(f.ValidateFields, below.ValidateFields),
		Level:              cmp.Or(f.Level, below.Level),
		CompatibilityGroup: cmp.Or(f.CompatibilityGroup, below.CompatibilityGroup),
		DefaultMetadata:    cmp.Or(f.DefaultMetadata, below.DefaultMetadata),
		OverrideMetadata:   cmp.Or(f.OverrideMetadata, below.OverrideMetadata),
		DefaultRuleSet:     cmp.Or(f.DefaultRuleSet, below.DefaultRuleSet),
		OverrideRuleSet:    cmp.Or(f.OverrideRuleSet, below.OverrideRuleSet),
	}
}

// EffectiveConfig always has a Level.
func (c *Catalog) EffectiveConfig(s Subject) (config Config) {
	for _, scope := range s.scopes() {
		config = config.over(c.configs[scope])
	}
	config.Alias, config.Level = c.configs[s].Alias, cmp.Or(config.Level, defaultLevel)
	return config
}

// OwnConfig returns only what was set for s.
func (c *Catalog) OwnConfig(s Subject) (Config, error) {
	if config, ok := c.configs[s]; ok {
		return config, nil
	}
	return Config{}, Errorf(ConfigNotFound, "No compatibility level is set for '%s' itself", s)
}

// Resolve returns the subject of which s is an alias, or else s.
func (c *Catalog) Resolve(s Subject) Subject {
	if alias := c.configs[s].Alias; alias != nil && *alias != "" && !s.IsContext() {
		return ParseSubject(*alias, s.Context)
	}
	return s
}

// SetConfig changes the fields that update has.
func (c *Catalog) SetConfig(s Subject, update Config) ([]Record, error) {
	update.Level = Level(strings.ToUpper(string(update.Level)))
	switch {
	case update.Level != "" && !slices.Contains(levels, update.Level):
		return nil, Errorf(InvalidCompatibility, "The compatibility level must be one of %v", levels)
	case update.ValidateFields != nil && *update.ValidateFields:
		return nil, Errorf(NotPermitted, "This registry does not support validateFields")
	}
	err := cmp.Or(s.checkScope(), checkScopeRoom(c.configs, s), c.checkWritable(s),
		update.DefaultRuleSet.check(), update.OverrideRuleSet.check())
	if err != nil {
		return nil, err
	}
	value := encode(configValue{s.String(), update.over(c.configs[s])})
	if own, ok := c.configs[s]; ok && slices.Equal(value, encode(configValue{s.String(), own})) {
		return nil, nil
	}
	return []Record{{encode(scopeKey(keyConfig, s)), value}}, nil
}

func checkScopeRoom[T any](entries map[Subject]T, s Subject) error {
	if _, ok := entries[s]; !ok && len(entries) >= maxScopes {
		return Errorf(NotPermitted, "The registry has its limit of %d subjects with such a setting", maxScopes)
	}
	return nil
}

// DeleteConfig also returns the config as it was.
func (c *Catalog) DeleteConfig(s Subject) (Config, []Record, error) {
	own, ok := c.configs[s]
	switch {
	case !ok && s.IsContext():
		return c.EffectiveConfig(s), nil, nil
	case !ok:
		return own, nil, errNoSubject(s)
	}
	return own, c.tombstones(scopeKey(keyConfig, s)), c.checkWritable(s)
}
