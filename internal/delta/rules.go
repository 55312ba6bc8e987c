package delta

import "slices"

// Each kind of node has three rules. A rule may give too many values, and never too few. Where it
// gives nil, nothing is known.

// dirty leads from the changed rows of a scan to a column's values in all the rows of a node that
// came, went or changed.
func dirty(n node, changed *scan, c ref) *trail {
	if c.kind() == untracked || !n.holds(changed) {
		return nil
	}
	return n.dirty(changed, c)
}

// follow leads from some values of one column to another column's values in the node's rows that
// have them. A null among the first values stands for no row, as in a join.
func follow(n node, from ref, values *trail, to ref) *trail {
	switch {
	case values == nil || from.kind() == untracked || to.kind() == untracked:
		return nil
	case from == to:
		return values.withoutNull()
	}
	return n.follow(from, values.withoutNull(), to)
}

// narrow gives filters on scans that leave a node's rows with some values of a column as they are.
// Any of them may be left out. Its other rows may then be wrong, but none gains one of those values.
func narrow(n node, c ref, values *trail) []filter {
	if values == nil || c.kind() == untracked {
		return nil
	}
	return n.narrow(c, values.withoutNull())
}

func termOf(r ref) Term { return Term{Column: r.field.Name, Type: r.field.Type, Unit: r.unit} }

func (s *scan) dirty(_ *scan, c ref) *trail { return &trail{op: changes, scan: s, to: termOf(c)} }

func (s *scan) follow(from ref, values *trail, to ref) *trail {
	return &trail{op: lookup, scan: s, from: termOf(from), to: termOf(to), of: []*trail{values}}
}

func (s *scan) narrow(c ref, values *trail) []filter { return []filter{{s, termOf(c), values}} }

// A group has the keys of its rows, so the rules pass through it. A window ties each row to all
// the others of its partition.

func (b *block) dirty(changed *scan, c ref) *trail {
	own := dirty(b.operand, changed, c.in(0))
	if b.keepsApart(c) {
		return own
	}
	for _, partition := range b.partition {
		touched := dirty(b.operand, changed, partition).refusingNull()
		if neighbours := follow(b.operand, partition, touched, c.in(0)); neighbours != nil {
			return either(own, neighbours)
		}
	}
	return nil
}

func (b *block) follow(from ref, values *trail, to ref) *trail {
	return follow(b.operand, from.in(0), values, to.in(0))
}

func (b *block) narrow(c ref, values *trail) []filter {
	if !b.keepsApart(c) {
		return nil
	}
	return narrow(b.operand, c.in(0), values)
}

// keepsApart reports whether rows with different values of a column have no effect on each other.
func (b *block) keepsApart(c ref) bool { return !b.windowed || slices.Contains(b.partition, c.in(0)) }

// A set operation compares whole rows, so those with different values never meet.

func (u *combination) dirty(changed *scan, c ref) *trail {
	i := slices.IndexFunc(u.operands, func(operand node) bool { return operand.holds(changed) })
	return dirty(u.operands[i], changed, c.in(i))
}

func (u *combination) follow(from ref, values *trail, to ref) *trail {
	all := follow(u.operands[0], from.in(0), values, to.in(0))
	for i := 1; i < len(u.operands); i++ {
		all = either(all, follow(u.operands[i], from.in(i), values, to.in(i)))
	}
	return all
}

func (u *combination) narrow(c ref, values *trail) (filters []filter) {
	for i, operand := range u.operands {
		filters = append(filters, narrow(operand, c.in(i), values)...)
	}
	return filters
}

func (j *join) dirty(changed *scan, c ref) *trail {
	near, far := j.from(func(s side) bool { return s.holds(changed) })
	keys := dirty(near.node, changed, near.key)
	switch {
	case c.column == j.either:
		return j.ifPlain(c, keys)
	case offers(far, c):
		return j.cross(keys, far, c)
	}
	own := dirty(near.node, changed, c)
	if !near.padded || own == nil {
		return own
	}
	// A row of the other side may have gained its first match, or lost its last.
	if keys == nil {
		return either(own, &trail{op: unmatched, of: []*trail{own}})
	}
	return either(own, j.unmatchedIn(near, keys.withoutNull()))
}

func (j *join) follow(from ref, values *trail, to ref) *trail {
	if from.column == j.either || to.column == j.either {
		return nil
	}
	near, far := j.from(func(s side) bool { return offers(s, from) })
	if offers(near, to) {
		return follow(near.node, from, values, to)
	}
	return j.cross(follow(near.node, from, values, near.key), far, to)
}

func (j *join) narrow(c ref, values *trail) []filter {
	if c.column == j.either {
		values = j.ifPlain(c, values)
		return append(narrow(j.sides[0].node, j.sides[0].key, values), narrow(j.sides[1].node, j.sides[1].key, values)...)
	}
	near, far := j.from(func(s side) bool { return offers(s, c) })
	keys := follow(near.node, c, values, near.key)
	return append(narrow(near.node, c, values), narrow(far.node, far.key, keys)...)
}

// ifPlain gives a trail of the join's keys for the column either, unless a unit is taken of that.
func (j *join) ifPlain(c ref, keys *trail) *trail {
	if c.unit != "" {
		return nil
	}
	return keys
}

// cross leads from the keys of some rows to a column of the side that they are joined with.
func (j *join) cross(keys *trail, far side, to ref) *trail {
	matches := follow(far.node, far.key, keys, to)
	if matches == nil || !far.padded {
		return matches
	}
	return either(matches, j.unmatchedIn(far, keys))
}

// unmatchedIn gives a null unless each of some keys has had a match in a side all along. That can
// be shown only for a whole input, and only if the join has no other condition.
func (j *join) unmatchedIn(s side, keys *trail) *trail {
	t := &trail{op: unmatched, of: []*trail{keys}}
	if input, whole := s.node.(*scan); whole && j.onlyKeys {
		t.scan = input
		t.from = termOf(s.key)
	}
	return t
}

func (*opaque) dirty(*scan, ref) *trail        { return nil }
func (*opaque) follow(ref, *trail, ref) *trail { return nil }
func (*opaque) narrow(ref, *trail) []filter    { return nil }
