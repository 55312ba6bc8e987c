package advisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/internal/advisor/traffic"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/cut"
	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// starJoin is a join that a profile stands for. Designs are of its flat table, and are restated for Pinot and for people.
type starJoin struct {
	*joins.Join
	// root is the largest table, and from the clause that starts with it.
	root pinot.TableName
	from *sql.Source
}

// mostUndivided is the most rows whose join is sampled, and later built, in one piece.
const mostUndivided = 10_000_000

// studyJoins finds the needs of those blocks of joins that no view of one table serves.
func (w *weighing) studyJoins(ctx context.Context, blocks []*joinedBlock, plain []*search) []*search {
	var profiles []*profile
	shapes := map[*profile][]traffic.Shape{}
	for _, block := range blocks {
		serves := func(n *need) bool { return n.shape.Specimen == block.instead.Specimen && n.outcome() == nil }
		if slices.ContainsFunc(plain, func(s *search) bool { return slices.ContainsFunc(s.needs, serves) }) {
			continue
		}
		p, err := w.profileOfJoin(ctx, block.join)
		if err != nil {
			w.settle(block.shape, fmt.Errorf("no view of one table would do, and none of the join is proposed because %w", err))
			continue
		}
		if shapes[p] == nil {
			profiles = append(profiles, p)
		}
		flat := block.shape
		flat.Specimen = block.join.Filtered().String()
		shapes[p] = append(shapes[p], flat)
	}
	return w.studyAll(ctx, profiles, shapes)
}

// profileOfJoin takes a join to have a row for each of its largest table's.
func (w *weighing) profileOfJoin(ctx context.Context, join *joins.Join) (*profile, error) {
	var members []*profile
	for _, member := range join.Members {
		p := w.profileOf(ctx, member.Table.Name)
		switch {
		case p == nil:
			return nil, fmt.Errorf("table %s was skipped", member.Table.Name)
		case p.table.Has(pinot.Realtime):
			return nil, fmt.Errorf("table %s has consuming rows", member.Table.Name)
		}
		members = append(members, p)
	}
	root := slices.MaxFunc(members, func(a, b *profile) int { return cmp.Compare(a.rows, b.rows) })
	from, err := join.Canonical(root.table.Name)
	if err != nil {
		return nil, errors.New(reason.Of(err, reason.JoinNotRewritten).Detail)
	}
	divided := root.dividesJoin(join)
	return root.derive(fmt.Sprint(fromText(from), divided), func(p *profile) {
		p.join = &starJoin{Join: join, root: root.table.Name, from: from}
		p.table = join.Table(root.table)
		if !divided {
			p.table.Configs[0].Segments.TimeColumn = ""
			p.time = nil
			p.sample = nil
			p.sampleRows = max(p.rows, 1)
			return
		}
		p.time = new(*root.time)
		p.time.Name = joins.FlatColumn(root.table.Name, root.time.Name)
		p.sample = joins.Rename(root.sample, map[string]string{root.time.Name: p.time.Name})
	}), nil
}

// dividesJoin reports whether a view of a join should have the time of this, its largest table, for a key.
func (p *profile) dividesJoin(join *joins.Join) bool {
	if p.time == nil || p.time.Unit != pinot.Millis {
		return false
	}
	mentioned := false
	join.Filtered().MapClauses(func(e sql.Expr) sql.Expr {
		mentioned = mentioned || slices.Contains(rel.Columns(e), joins.FlatColumn(p.table.Name, p.time.Name))
		return e
	})
	return mentioned || p.rows > mostUndivided
}

// derive gives a copy of a table's profile that has had some changes, and has sampled nothing. It is made once for each key.
func (p *profile) derive(key string, change func(*profile)) *profile {
	if p.derived[key] == nil {
		derived := *p
		derived.sampled = nil
		change(&derived)
		p.derived[key] = &derived
	}
	return p.derived[key]
}

// name is that of the table, or of the largest in a join.
func (p *profile) name() pinot.TableName {
	if p.join != nil {
		return p.join.root
	}
	return p.table.Name
}

// bareColumns names the columns in some expressions, without their tables.
func (p *profile) bareColumns(exprs ...sql.Expr) []string {
	names := rel.Columns(exprs...)
	for i := 0; p.join != nil && i < len(names); i++ {
		names[i] = p.join.Qualified(sql.Col(names[i])).(*sql.Column).Name.Text
	}
	return names
}

// query restates for Pinot a query of the profile's table.
func (p *profile) query(s *sql.Select, options pinot.Options) pinot.Query {
	if p.join != nil {
		s = s.MapClauses(p.join.Qualified)
		s.From = p.join.from
		options = options.With(pinot.OptionMultiStage, "true")
	}
	return pinot.Query{Table: p.name(), SQL: s.String(), Options: options}
}

// asRows gives a design the measures that a view of a join can merge: plain sums, minimums and maximums.
func asRows(d design) (design, bool) {
	functions := map[aggregate.Kind]string{aggregate.Sum: "SUM", aggregate.Min: "MIN", aggregate.Max: "MAX"}
	plain := design{grain: d.grain, keys: d.keys}
	for _, m := range d.measures {
		for _, state := range m.States {
			if state.Kind == aggregate.Rows && state.Filter == nil {
				continue
			}
			if functions[state.Kind] == "" || state.Filter != nil || cut.Chooses(state.Arg) && !cut.CountsRows(state.Arg) {
				return design{}, false
			}
			stored, err := aggregate.Parse(sql.Fn(functions[state.Kind], state.Arg), aggregate.Mode{Defining: true})
			if err != nil {
				return design{}, false
			}
			plain.measures = append(plain.measures, stored)
		}
	}
	return plain.union(plain), !d.nulls
}

// written is a design's statement as it is proposed.
func (p *profile) written(d design, name pinot.TableName) *sql.CreateView {
	create := p.statement(d, name)
	if p.join == nil {
		return create
	}
	s := &sql.Select{From: p.join.from}
	var groupBy []string
	keys := len(create.Query.GroupBy)
	for i, item := range create.Query.Items {
		item.Expr = p.join.Qualified(item.Expr)
		wish := item.Alias.Text
		if column, ok := item.Expr.(*sql.Column); ok {
			wish = words(column.Name.Text)
		}
		item.Alias = sql.Name(unique(wish, func(alias string) bool {
			return slices.ContainsFunc(s.Items, func(other sql.SelectItem) bool { return strings.EqualFold(other.Alias.Text, alias) })
		}))
		s.Items = append(s.Items, item)
		if i < keys {
			s.GroupBy = append(s.GroupBy, item.Expr)
			groupBy = append(groupBy, item.Expr.String())
		}
	}
	create.Query = s
	create.QueryText = formatQuery(s, groupBy)
	return create
}
