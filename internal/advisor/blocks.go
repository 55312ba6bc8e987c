package advisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"decant/internal/advisor/traffic"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel/cut"
	"decant/internal/rel/joins"
	"decant/internal/sql"
	"decant/rewrite"
)

// joinedBlock is a block that a view of its join could answer.
type joinedBlock struct {
	shape traffic.Shape
	join  *joins.Join
	// instead is the block of one table that would make such a view needless. It may have no Specimen.
	instead traffic.Shape
}

var errNoBlock = errors.New("no part of it groups the rows of a table, or of a join, in a way that a view can merge")

// takeApart gives the shapes with, in the place of each that is not basic, its blocks of one table. It also gives their blocks of joins.
func (w *weighing) takeApart(ctx context.Context, shapes []traffic.Shape) (plain []traffic.Shape, joined []*joinedBlock) {
	shapes = slices.DeleteFunc(slices.Clone(shapes), needless)
	slices.SortStableFunc(shapes, func(a, b traffic.Shape) int { return cmp.Compare(b.Missed, a.Missed) })
	studied := map[pinot.TableName]bool{}
	for _, shape := range shapes {
		script, err := sql.Parse(shape.Specimen)
		if err != nil || script.NotBasic == nil {
			plain = append(plain, shape)
			continue
		}
		if shape.View != "" || !admit(studied, shape.Tables) {
			continue
		}
		t := &taking{shape: shape, why: errNoBlock, joined: map[int]*joinedBlock{}, regrouped: w.regrouped}
		if t.findProfiles(ctx, w) {
			t.cut(script.Query())
			w.settle(shape, t.why)
		}
		plain = append(plain, t.plain...)
		for _, place := range slices.Sorted(maps.Keys(t.joined)) {
			joined = append(joined, t.joined[place])
		}
	}
	return plain, joined
}

// admit adds some tables to those that are studied, if there is room for them all.
func admit(studied map[pinot.TableName]bool, tables []pinot.TableName) bool {
	added := slices.DeleteFunc(slices.Clone(tables), func(table pinot.TableName) bool { return studied[table.Fold()] })
	if len(studied)+len(added) > 2*maxTables {
		return false
	}
	for _, table := range added {
		studied[table.Fold()] = true
	}
	return true
}

// taking collects the blocks of one shape.
type taking struct {
	shape     traffic.Shape
	profiles  []*profile
	plain     []traffic.Shape
	joined    map[int]*joinedBlock // by their place
	regrouped map[string]bool      // the weighing's
	why       error
}

// findProfiles reports whether each of the shape's tables can be studied, on a Pinot that runs such queries.
func (t *taking) findProfiles(ctx context.Context, w *weighing) bool {
	for _, table := range t.shape.Tables {
		base, _ := table.SplitType()
		p := w.profileOf(ctx, base)
		if p == nil || p.settings.Release.Has(quirk.RunsOnlySimpleJoins) {
			return false
		}
		t.profiles = append(t.profiles, p)
	}
	return true
}

// profileOf gives nil for a name that is none of the shape's tables.
func (t *taking) profileOf(written sql.TableName) *profile {
	name, _ := pinot.ResolveName(written, t.shape.Tables[0].Database()) // a contradiction names no table
	base, _ := name.SplitType()
	i := slices.IndexFunc(t.profiles, func(p *profile) bool { return p.table.Name.Fold() == base.Fold() })
	if i < 0 {
		return nil
	}
	return t.profiles[i]
}

func (t *taking) schemaOf(written sql.TableName) *pinot.Table {
	p := t.profileOf(written)
	if p == nil {
		return nil
	}
	return p.table
}

func (t *taking) cut(query *sql.Select) {
	var all []pinot.TableName
	for _, p := range t.profiles {
		all = append(all, p.table.Name)
	}
	options := rewrite.ReadOptions(nil, t.shape.Options, false)
	cutter := &cut.Cutter{
		Schemas: t.schemaOf, Joined: [][]pinot.TableName{all}, Nulls: options.NullHandling(t.profiles[0].settings.NullHandling),
		Take: t.take, Refused: func(int, error) {},
	}
	if _, err := cutter.Cut(query); err != nil {
		t.why = errors.New(reason.Of(err, reason.UnsupportedQuery).Detail)
	}
}

// take notes the first block of a join at each place, and takes the first of one table that a view could answer.
func (t *taking) take(block cut.Block) (sql.TableName, bool) {
	shape := t.shape
	shape.Specimen = block.Query.String()
	if block.Query.From.Join != nil {
		join, err := joins.Flatten(block.Query, t.schemaOf)
		if err == nil && t.joined[block.Place] == nil && sql.BasicQuery(join.Filtered()) {
			t.joined[block.Place] = &joinedBlock{shape: shape, join: join}
		}
		return sql.TableName{}, false
	}
	p := t.profileOf(sql.TraitsOf(block.Query).Tables[0].Table)
	if p == nil || block.Regrouped && !t.worthRegrouping(p, block.Query) {
		return sql.TableName{}, false
	}
	_, program := p.specimen(shape)
	if program == nil || program.Query.Selection {
		return sql.TableName{}, false
	}
	shape.Tables = []pinot.TableName{p.table.Name}
	t.regrouped[shape.Specimen] = block.Regrouped
	t.plain = append(t.plain, shape)
	if t.joined[block.Place] != nil {
		t.joined[block.Place].instead = shape
	}
	return sql.TableName{Name: sql.Name("block")}, true
}

// worthRegrouping keeps to the largest table, and to aggregates of plain columns, which are the same on either side of a join.
func (t *taking) worthRegrouping(p *profile, block *sql.Select) bool {
	computes := func(e sql.Expr) bool {
		call, ok := e.(*sql.Call)
		return ok && aggregate.Is(e) && slices.ContainsFunc(call.Args, func(arg sql.Expr) bool { return len(sql.Children(arg)) > 0 })
	}
	return !slices.ContainsFunc(t.profiles, func(other *profile) bool { return other.rows > p.rows }) &&
		!slices.ContainsFunc(block.Items, func(item sql.SelectItem) bool { return sql.Find(item.Expr, computes) != nil })
}
