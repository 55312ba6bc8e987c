package delta

import (
	"slices"
	"strings"

	"decant/internal/sql"
)

// from is a bound FROM clause.
type from struct {
	node      node
	relations relations
	leaves    map[*sql.Source]node
}

// relation is one operand of the joins in a FROM clause.
type relation struct {
	name string
	node node
}

type relations []relation

// columns lists those that a name with a qualifier, or with none, may mean.
func (all relations) columns(qualifier []sql.Ident) (columns []*column) {
	for _, r := range all {
		for _, c := range r.node.outputs() {
			if len(qualifier) == 0 && !c.merged || len(qualifier) == 1 && strings.EqualFold(qualifier[0].Text, r.name) {
				columns = append(columns, c)
			}
		}
	}
	return columns
}

// resolve finds the column that an expression names. Any other expression is untracked.
func (all relations) resolve(e sql.Expr) ref {
	name, isColumn := e.(*sql.Column)
	if !isColumn {
		return ref{}
	}
	c, _ := find(all.columns(name.Qualifier), name.Name.Text)
	return c
}

// equality is two columns that a condition makes equal.
type equality [2]ref

func (all relations) equalities(condition sql.Expr) (found []equality) {
	for _, term := range sql.Terms(sql.And, condition) {
		test, ok := term.(*sql.Operation)
		if !ok || test.Op != sql.Eq {
			continue
		}
		if e := (equality{all.resolve(test.Args[0]), all.resolve(test.Args[1])}); alike(e[0], e[1]) {
			found = append(found, e)
		}
	}
	return found
}

// joinKinds says, for the joins that the rules cover, whether the left and the right side may be padded with nulls.
var joinKinds = map[sql.JoinKind][2]bool{
	sql.CommaJoin: {}, sql.CrossJoin: {}, sql.InnerJoin: {},
	sql.LeftJoin: {false, true}, sql.RightJoin: {true, false}, sql.FullJoin: {true, true},
}

func (b *binder) from(query *sql.Select) *from {
	f := &from{leaves: map[*sql.Source]node{}}
	conditions := map[*sql.Join][]equality{}
	var covered bool
	f.relations, covered = b.operands(query.From, f.leaves, conditions)
	if !covered {
		return &from{node: &opaque{}}
	}
	f.node = f.tree(query.From, f.relations.equalities(query.Where), conditions)
	return f
}

// operands binds what a source joins, and finds the equalities of each join.
func (b *binder) operands(source *sql.Source, leaves map[*sql.Source]node, conditions map[*sql.Join][]equality) (all relations, covered bool) {
	j := source.Join
	if j == nil {
		leaves[source] = b.leaf(source)
		return relations{{source.Name().Text, leaves[source]}}, true
	}
	left, leftCovered := b.operands(j.Left, leaves, conditions)
	right, rightCovered := b.operands(j.Right, leaves, conditions)
	pads, covered := joinKinds[j.Kind]
	all = slices.Concat(left, right)
	conditions[j] = all.equalities(j.On)
	for _, name := range j.Using {
		e := equality{left.resolve(&sql.Column{Name: name}), right.resolve(&sql.Column{Name: name})}
		if !alike(e[0], e[1]) || pads[0] {
			return nil, false
		}
		e[1].merged = true // so the bare name means the left column
		conditions[j] = append(conditions[j], e)
	}
	return all, covered && leftCovered && rightCovered && !j.Natural && source.Alias.Text == ""
}

func (b *binder) leaf(source *sql.Source) node {
	switch {
	case source.Lateral, source.Columns != nil && (source.Query == nil || !inKnownOrder(source.Query)):
		return &opaque{}
	case source.IsTable():
		return b.scans[slices.IndexFunc(b.scans, func(s *scan) bool { return s.source == source })]
	case source.Query == nil:
		return &opaque{}
	}
	n := b.query(source.Query)
	if source.Columns != nil && len(source.Columns) != len(n.outputs()) {
		return &opaque{}
	}
	for i, name := range source.Columns {
		n.outputs()[i].name = name.Text
	}
	return n
}

// tree builds the joins of a source. The equalities hold for all of its rows that count.
func (f *from) tree(source *sql.Source, holding []equality, conditions map[*sql.Join][]equality) node {
	j := source.Join
	if j == nil {
		return f.leaves[source]
	}
	pads := joinKinds[j.Kind]
	if pads == [2]bool{} {
		return f.innerTree(source, holding, conditions)
	}
	var operands [2]node
	for i, operand := range []*sql.Source{j.Left, j.Right} {
		if pads[i] {
			operands[i] = f.tree(operand, nil, conditions)
		} else {
			operands[i] = f.tree(operand, holding, conditions)
		}
	}
	outer := joinOn(operands[0], operands[1], conditions[j])
	outer.sides[0].padded = pads[0]
	outer.sides[1].padded = pads[1]
	outer.onlyKeys = outer.either != nil && len(sql.Terms(sql.And, j.On))+len(j.Using) == 1
	return outer
}

// innerTree may join the operands of inner joins in any order. It picks one in which each has keys, if it can.
func (f *from) innerTree(source *sql.Source, holding []equality, conditions map[*sql.Join][]equality) node {
	var sources []*sql.Source
	var collect func(*sql.Source)
	collect = func(s *sql.Source) {
		if s.Join == nil || joinKinds[s.Join.Kind] != [2]bool{} {
			sources = append(sources, s)
			return
		}
		holding = slices.Concat(holding, conditions[s.Join])
		collect(s.Join.Left)
		collect(s.Join.Right)
	}
	collect(source)

	var waiting []node
	for _, s := range sources {
		waiting = append(waiting, f.tree(s, holding, conditions))
	}
	joined := waiting[0]
	for waiting = waiting[1:]; len(waiting) > 0; {
		next := max(0, slices.IndexFunc(waiting, func(n node) bool { return joinOn(joined, n, holding).either != nil }))
		joined = joinOn(joined, waiting[next], holding)
		waiting = slices.Delete(waiting, next, next+1)
	}
	return joined
}

// joinOn takes for its keys one of the equalities that join two nodes. Any would do, and one on a primary key leads to the fewest rows.
func joinOn(left, right node, equalities []equality) *join {
	j := &join{sides: [2]side{{node: left}, {node: right}}}
	for _, e := range equalities {
		if offers(right, e[0]) {
			e = equality{e[1], e[0]}
		}
		better := j.either == nil || isPrimaryKey(left, e[0]) || isPrimaryKey(right, e[1])
		if better && offers(left, e[0]) && offers(right, e[1]) {
			j.sides[0].key = e[0]
			j.sides[1].key = e[1]
			j.either = &column{field: e[0].field}
		}
	}
	return j
}

func isPrimaryKey(n node, c ref) bool {
	s, isScan := n.(*scan)
	return isScan && s.input.PrimaryKey == c.field.Name
}
