package delta

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// The oracle runs the SQL that the tests use, by nested loops. It knows nothing of the rules.

type row = []pinot.Value

// result is some rows, and the names of their columns as "qualifier.name".
type result struct {
	names []string
	rows  []row
}

// database has tables with the columns id, link, kind and amount.
type database map[string][]row

var columnNames = []string{"id", "link", "kind", "amount"}

func (db database) query(q *sql.Select) result {
	if q.Set != nil {
		return db.combine(q.Set)
	}
	in := db.source(q.From)
	in.rows = slices.DeleteFunc(slices.Clone(in.rows), func(r row) bool { return !db.holds(q.Where, in, r, nil) })
	var out result
	var items []sql.Expr
	for _, item := range q.Items {
		if _, star := item.Expr.(*sql.Star); star {
			return in
		}
		name := item.Alias.Text
		if c, plain := item.Expr.(*sql.Column); plain && name == "" {
			name = c.Name.Text
		}
		out.names = append(out.names, "."+name)
		items = append(items, item.Expr)
	}
	for _, group := range db.groups(q, in) {
		var first row
		if len(group) > 0 {
			first = group[0]
		}
		if db.holds(q.Having, in, first, group) {
			out.rows = append(out.rows, db.values(items, in, first, group))
		}
	}
	return out
}

func (db database) groups(q *sql.Select, in result) (groups [][]row) {
	if _, total := q.Items[0].Expr.(*sql.Call); total && len(q.Items) == 1 {
		return [][]row{in.rows}
	}
	places := map[string]int{}
	for i, r := range in.rows {
		name := strconv.Itoa(i)
		if q.GroupBy != nil {
			name = fmt.Sprint(db.values(q.GroupBy, in, r, nil))
		}
		if _, known := places[name]; !known {
			places[name] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[name]] = append(groups[places[name]], in.rows[i])
	}
	return groups
}

func (db database) combine(set *sql.SetOperation) result {
	all, other := db.query(set.Operands[0]), db.query(set.Operands[1])
	if set.Op == sql.Union {
		return result{all.names, slices.Concat(all.rows, other.rows)}
	}
	out := result{names: all.names}
	for _, r := range all.rows {
		same := func(s row) bool { return slices.Equal(r, s) }
		if !slices.ContainsFunc(other.rows, same) && !slices.ContainsFunc(out.rows, same) {
			out.rows = append(out.rows, r)
		}
	}
	return out
}

func (db database) source(s *sql.Source) result {
	if s.Join != nil {
		return db.join(s.Join)
	}
	in := result{names: columnNames, rows: db[s.Table.Name.Text]}
	if s.Query != nil {
		in = db.query(s.Query)
	}
	out := result{}
	for _, name := range in.names {
		out.names = append(out.names, s.Name().Text+"."+name[strings.LastIndex(name, ".")+1:])
	}
	for _, r := range in.rows {
		out.rows = append(out.rows, slices.Clone(r)) // so that each row has an address of its own
	}
	return out
}

func (db database) join(j *sql.Join) result {
	left, right := db.source(j.Left), db.source(j.Right)
	out := result{names: slices.Concat(left.names, right.names)}
	matchedRight := make([]bool, len(right.rows))
	for _, l := range left.rows {
		matched := false
		for i, r := range right.rows {
			if pair := slices.Concat(l, r); db.holds(j.On, out, pair, nil) {
				matched, matchedRight[i] = true, true
				out.rows = append(out.rows, pair)
			}
		}
		if !matched && (j.Kind == sql.LeftJoin || j.Kind == sql.FullJoin) {
			out.rows = append(out.rows, slices.Concat(l, make(row, len(right.names))))
		}
	}
	for i, r := range right.rows {
		if !matchedRight[i] && (j.Kind == sql.RightJoin || j.Kind == sql.FullJoin) {
			out.rows = append(out.rows, slices.Concat(make(row, len(left.names)), r))
		}
	}
	return out
}

func (db database) holds(e sql.Expr, in result, r row, group []row) bool {
	return e == nil || db.value(e, in, r, group) == pinot.Bool(true)
}

func (db database) values(exprs []sql.Expr, in result, r row, group []row) (out row) {
	for _, e := range exprs {
		out = append(out, db.value(e, in, r, group))
	}
	return out
}

func (db database) value(e sql.Expr, in result, r row, group []row) pinot.Value {
	switch e := e.(type) {
	case *sql.Column:
		return r[slices.IndexFunc(in.names, func(name string) bool {
			qualifier, name, _ := strings.Cut(name, ".")
			return name == e.Name.Text && (e.Qualifier == nil || e.Qualifier[0].Text == qualifier)
		})]
	case *sql.Literal:
		if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil {
			return pinot.Whole(n)
		}
		return pinot.Text(e.Text)
	case *sql.Subquery:
		return db.query(e.Query).rows[0][0]
	case *sql.Operation:
		return operate(e.Op, db.values(e.Args, in, r, group))
	case *sql.Analytic:
		return db.window(e, in, r)
	case *sql.Call:
		if e.Func() == "coalesce" {
			return cmp.Or(db.values(e.Args, in, r, group)...)
		}
		return db.aggregate(e, in, group)
	}
	panic(fmt.Sprint("the oracle does not know ", e))
}

// operate gives false for an unknown, since no test has a NOT.
func operate(op sql.Operator, args row) pinot.Value {
	switch {
	case op == sql.And:
		return pinot.Bool(!slices.ContainsFunc(args, func(v pinot.Value) bool { return v != pinot.Bool(true) }))
	case op == sql.Or:
		return pinot.Bool(slices.Contains(args, pinot.Bool(true)))
	case slices.Contains(args, null):
		return null
	case op == sql.Mul:
		return pinot.Whole(args[0].Int() * args[1].Int())
	case op == sql.Gt:
		return pinot.Bool(args[0].Int() > args[1].Int())
	}
	return pinot.Bool(slices.Contains(args[1:], args[0])) // = or IN
}

func (db database) aggregate(call *sql.Call, in result, group []row) pinot.Value {
	var numbers []int64
	var sum int64
	for _, r := range group {
		if v := db.value(call.Args[0], in, r, nil); !v.IsNull() {
			numbers = append(numbers, v.Int())
			sum += v.Int()
		}
	}
	slices.Sort(numbers)
	switch {
	case call.Func() == "count":
		return pinot.Whole(int64(len(slices.Compact(numbers))))
	case len(numbers) == 0:
		return null
	}
	return pinot.Whole(map[string]int64{"sum": sum, "min": numbers[0], "max": numbers[len(numbers)-1]}[call.Func()])
}

func (db database) window(e *sql.Analytic, in result, r row) pinot.Value {
	partition := slices.DeleteFunc(slices.Clone(in.rows), func(other row) bool {
		return !slices.Equal(db.values(e.Over.PartitionBy, in, other, nil), db.values(e.Over.PartitionBy, in, r, nil))
	})
	call := e.Call.(*sql.Call)
	if call.Func() != "rownumber" {
		return db.aggregate(call, in, partition)
	}
	slices.SortStableFunc(partition, func(a, b row) int { return cmp.Compare(fmt.Sprint(a[3], a), fmt.Sprint(b[3], b)) })
	return pinot.Whole(int64(1 + slices.IndexFunc(partition, func(other row) bool { return &other[0] == &r[0] })))
}
