package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// Mode says which changes a subject or a context takes.
type Mode string

// The modes.
const (
	ReadWrite Mode = "READWRITE"
	ReadOnly  Mode = "READONLY"
	// ReadOnlyOverride beats the modes of the subjects within.
	ReadOnlyOverride Mode = "READONLY_OVERRIDE"
	// Import takes schemas with the ids and versions that they had elsewhere.
	Import Mode = "IMPORT"
)

// ParseMode ignores case.
func ParseMode(text string) (Mode, error) {
	modes := []Mode{ReadWrite, ReadOnly, ReadOnlyOverride, Import}
	if mode := Mode(strings.ToUpper(text)); slices.Contains(modes, mode) {
		return mode, nil
	}
	return "", Errorf(InvalidMode, "The mode must be one of %v", modes)
}

// EffectiveMode is never empty.
func (c *Catalog) EffectiveMode(s Subject) (mode Mode) {
	for _, scope := range s.scopes() {
		if c.modes[scope] == ReadOnlyOverride {
			return ReadOnlyOverride
		}
		mode = cmp.Or(mode, c.modes[scope])
	}
	return cmp.Or(mode, ReadWrite)
}

// OwnMode returns only what was set for s.
func (c *Catalog) OwnMode(s Subject) (Mode, error) {
	if mode, ok := c.modes[s]; ok {
		return mode, nil
	}
	return "", Errorf(ModeNotFound, "No mode is set for '%s' itself", s)
}

func (c *Catalog) checkWritable(s Subject) error {
	if mode := c.EffectiveMode(s); mode != ReadWrite && mode != Import {
		return Errorf(NotPermitted, "The mode of %s is READONLY, which allows no change", cmp.Or(s.String(), DefaultContext))
	}
	return nil
}

// SetMode refuses to begin an import where there are schemas, unless it is forced.
func (c *Catalog) SetMode(s Subject, mode Mode, isForced bool) ([]Record, error) {
	if err := cmp.Or(s.checkScope(), checkScopeRoom(c.modes, s)); err != nil || c.modes[s] == mode {
		return nil, err
	}
	isLive := func(s Subject) bool { return c.latest(s, Live) != nil }
	if mode == Import && !isForced && c.EffectiveMode(s) != Import && slices.ContainsFunc(c.within(s), isLive) {
		return nil, Errorf(NotPermitted, "IMPORT is for where no subjects exist yet; force=true allows it regardless")
	}
	return []Record{{encode(scopeKey(keyMode, s)), encode(modeValue{s.String(), mode})}}, nil
}

// DeleteMode also returns the mode as it was. For a context, isRecursive takes in its subjects.
func (c *Catalog) DeleteMode(s Subject, isRecursive bool) (Mode, []Record, error) {
	if _, ok := c.modes[s]; !ok && !s.IsContext() {
		return "", nil, errNoSubject(s)
	}
	var records []Record
	for scope := range c.modes {
		if scope == s || isRecursive && s.IsContext() && scope.Context == s.Context {
			records = append(records, c.tombstones(scopeKey(keyMode, scope))...)
		}
	}
	return cmp.Or(c.modes[s], c.EffectiveMode(s)), records, nil
}
