package catalog

import "cmp"

// DeleteVersion returns the version's number. A permanent delete must follow a soft one.
func (c *Catalog) DeleteVersion(s Subject, number int32, isPermanent bool) (int32, []Record, error) {
	if live := c.latest(s, Live); number == Latest && !isPermanent && live != nil {
		number = live.Number
	}
	v, err := c.Version(s, number, WithDeleted)
	switch {
	case err != nil:
		return 0, nil, err
	case v.IsDeleted && !isPermanent:
		return 0, nil, Errorf(VersionSoftDeleted,
			"In '%s', version %d is deleted already; permanent=true removes it for good", s, v.Number)
	case !v.IsDeleted && isPermanent:
		return 0, nil, Errorf(VersionNotSoftDeleted,
			"In '%s', version %d needs a soft delete before a permanent one", s, v.Number)
	}
	isGoing := func(other *Version) bool { return other == v }
	if err := cmp.Or(c.checkWritable(s), c.checkUnused(v, isPermanent, isGoing)); err != nil {
		return 0, nil, err
	}
	if isPermanent {
		return v.Number, c.erase(s, []*Version{v}), nil
	}
	return v.Number, []Record{schemaRecord(v, true)}, nil
}

// DeleteSubject returns the numbers of the versions that go. A permanent delete must follow a soft one.
func (c *Catalog) DeleteSubject(s Subject, isPermanent bool) (numbers []int32, records []Record, err error) {
	versions, live := c.subjects[s], filter(c.subjects[s], Live)
	switch {
	case len(versions) == 0:
		return nil, nil, errNoSubject(s)
	case len(live) == 0 && !isPermanent:
		return nil, nil, Errorf(SubjectSoftDeleted,
			"'%s' is deleted already; permanent=true removes it for good", s)
	case len(live) > 0 && isPermanent:
		return nil, nil, Errorf(SubjectNotSoftDeleted,
			"'%s' needs a soft delete before a permanent one", s)
	case !isPermanent:
		versions = live
	}
	err = c.checkWritable(s)
	for _, v := range versions {
		err = cmp.Or(err, c.checkUnused(v, isPermanent, func(other *Version) bool { return other.Subject == s }))
		numbers = append(numbers, v.Number)
	}
	if err != nil {
		return nil, nil, err
	}
	if isPermanent {
		return numbers, c.erase(s, versions), nil
	}
	// It names the highest version of all, since compaction lets it replace an earlier such record.
	value := deleteSubjectValue{s.String(), c.latest(s, WithDeleted).Number}
	return numbers, []Record{{encode(scopeKey(keyDeleteSubject, s)), encode(value)}}, nil
}

// checkUnused keeps every id readable: even a soft-deleted version holds on to what it refers to.
func (c *Catalog) checkUnused(v *Version, isPermanent bool, isGoing func(*Version) bool) error {
	for _, referrer := range c.Referrers(v, WithDeleted) {
		if !isGoing(referrer) && (isPermanent || !referrer.IsDeleted) {
			return Errorf(ReferenceExists, "Other schemas refer to version %d of '%s', such as the schema %d",
				v.Number, v.Subject, referrer.ID)
		}
	}
	return nil
}

// erase removes versions for good. The subject's config and mode go with its last one.
func (c *Catalog) erase(s Subject, versions []*Version) []Record {
	highest := highestIDsValue{map[string]int32{}}
	for name, x := range c.contexts {
		highest.HighestIDs[name] = x.highestID
	}
	records := []Record{{[]byte(highestIDsKey), encode(highest)}}
	for _, v := range versions {
		records = append(records, c.tombstones(schemaKey(s, v.Number))...)
	}
	if len(versions) < len(c.subjects[s]) {
		return records
	}
	if _, ok := c.configs[s]; ok {
		records = append(records, c.tombstones(scopeKey(keyConfig, s))...)
	}
	if _, ok := c.modes[s]; ok {
		records = append(records, c.tombstones(scopeKey(keyMode, s))...)
	}
	return records
}

// DeleteContext takes an empty context off the list. Its ids are still never given again.
func (c *Catalog) DeleteContext(name string) ([]Record, error) {
	switch x := c.contexts[name]; {
	case name == DefaultContext:
		return nil, Errorf(NotPermitted, "The default context cannot be deleted")
	case x == nil || !x.isListed:
		return nil, nil
	case len(x.byID) > 0:
		return nil, Errorf(ContextNotEmpty, "The context %.100q is not empty", name)
	}
	return c.tombstones(contextKey(name)), nil
}
