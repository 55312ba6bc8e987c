package postgres

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// expr translates an expression, which may be nil.
func (t *translator) expr(e sql.Expr, in scope) value {
	if isInterval(e) {
		t.fail("%v can only be added to a time, subtracted from one, or compared with the difference of two", e)
		return value{Expr: e}
	}
	switch e := e.(type) {
	case nil:
		return value{}
	case *sql.Column:
		known, _ := in.find(e)
		return known
	case *sql.Literal:
		return value{Expr: e, of: typeOfLiteral(e)}
	case *sql.Keyword:
		return keyword(e, in)
	case *sql.Cast:
		return t.cast(e, t.expr(e.Value, in))
	case *sql.Extract:
		return t.extract(e, in)
	case *sql.Call:
		return t.call(e, in)
	case *sql.Operation:
		return t.operation(e, in)
	case *sql.Analytic:
		return t.analytic(e, in)
	case *sql.Subquery:
		outputs := t.query(e.Query, in)
		if len(outputs) != 1 {
			return value{Expr: e}
		}
		outputs[0].Expr = e
		return outputs[0].value
	}
	return value{Expr: sql.MapChildren(e, func(child sql.Expr) sql.Expr { return t.expr(child, in).Expr })}
}

func (t *translator) values(exprs []sql.Expr, in scope) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		values[i] = t.expr(e, in)
	}
	return values
}

func exprsOf(values []value) (exprs []sql.Expr) {
	for _, v := range values {
		exprs = append(exprs, v.Expr)
	}
	return exprs
}

func typeOfLiteral(literal *sql.Literal) pinot.DataType {
	switch {
	case literal.Kind == sql.StringLiteral:
		return pinot.String
	case literal.Kind == sql.DateLiteral || literal.Kind == sql.TimestampLiteral:
		return pinot.Timestamp
	case literal.Kind != sql.NumberLiteral:
		return ""
	case strings.ContainsAny(literal.Text, ".eE"):
		return pinot.Double
	}
	return pinot.Long
}

// keyword translates the words for the present, unless a column has such a name.
func keyword(e *sql.Keyword, in scope) value {
	if _, isColumn := in.find(sql.Col(e.Text)); isColumn {
		return value{Expr: e}
	}
	switch strings.ToUpper(e.Text) {
	case "CURRENT_TIMESTAMP", "LOCALTIMESTAMP":
		return instant(sql.Fn("now"))
	case "CURRENT_DATE":
		return instant(sql.Fn("DATETRUNC", sql.Str("DAY"), sql.Fn("now")))
	}
	return value{Expr: e}
}

func (t *translator) analytic(e *sql.Analytic, in scope) value {
	call := t.expr(e.Call, in)
	e.Call = call.Expr
	e.Filter = t.expr(e.Filter, in).Expr
	t.window(&sql.Window{PartitionBy: e.WithinDistinct, OrderBy: e.WithinGroup}, in)
	if e.Over != nil {
		t.window(e.Over, in)
	}
	call.Expr = e
	return call
}

// synonyms gives Pinot's names for functions, by those that PostgreSQL or Materialize has.
var synonyms = map[string]string{
	"stddev": "STDDEV_SAMP", "variance": "VAR_SAMP", "every": "BOOL_AND", "charlength": "LENGTH", "characterlength": "LENGTH", "mznow": "now",
}

func (t *translator) call(e *sql.Call, in scope) value {
	if e.Func() == "datepart" && len(e.Args) == 2 {
		return t.datePart(e, in)
	}
	args := t.values(e.Args, in)
	call := &sql.Call{Name: e.Name, Args: exprsOf(args), Distinct: e.Distinct, Filter: t.expr(e.Filter, in).Expr}
	if name, known := synonyms[e.Func()]; known {
		call.Name = name
	}
	result := value{Expr: call}
	switch name := call.Func(); {
	case name == "round" && len(args) > 0:
		return t.round(e, args)
	case name == "now", name == "ago", name == "timestampadd", name == "datetrunc" && len(args) == 2 && args[1].inMillis(),
		(name == "min" || name == "max") && len(args) == 1 && args[0].inMillis(): // numbers, at least to the single-stage engine
		result.of = pinot.Long
		result.clock = epochMillis
	case slices.Contains([]string{"min", "max", "lag", "lead", "firstvalue", "lastvalue", "coalesce"}, name) && len(args) > 0:
		result.of = args[0].of
		result.clock = args[0].clock
	case name == "sum" && len(args) == 1:
		result.of = args[0].of
	case name == "count":
		result.of = pinot.Long
	case name == "avg":
		result.of = pinot.Double
	case name == "lower", name == "upper", name == "concat":
		result.of = pinot.String
	}
	return result
}

// round tells PostgreSQL's function, which keeps some decimal places, from Pinot's, which rounds
// down to a multiple. Pinot has no form with one argument, and no one casts with :: for it.
func (t *translator) round(written *sql.Call, args []value) value {
	isShorthand := func(e sql.Expr) bool { cast, ok := e.(*sql.Cast); return ok && cast.Shorthand }
	switch {
	case len(args) == 1 && args[0].of.Integral():
		return args[0]
	case len(args) == 1:
		return rounded(args[0].Expr, sql.Int(0))
	case sql.Find(written.Args[0], isShorthand) != nil && !args[0].inMillis():
		return rounded(args[0].Expr, args[1].Expr)
	}
	if places, ok := args[1].Expr.(*sql.Literal); ok && len(places.Text) == 1 {
		t.Warnings = append(t.Warnings, fmt.Sprintf("in Pinot, %v rounds down to a multiple of %v; for decimal places, write ROUND(value::numeric, %[2]v)", written, places))
	}
	return value{Expr: sql.Fn(written.Name, exprsOf(args)...), of: pinot.Long}
}

func rounded(e, places sql.Expr) value {
	return value{Expr: sql.Fn("roundDecimal", e, places), of: pinot.Double}
}

func (t *translator) operation(e *sql.Operation, in scope) value {
	if shifted, ok := t.shift(e, in); ok {
		return shifted
	}
	if compared, ok := differenceCompared(e); ok {
		return t.expr(compared, in)
	}
	args := t.values(e.Args, in)
	isText := func(v value) bool { return v.of == pinot.String }
	var of pinot.DataType
	switch {
	case e.Op.Compares():
		return value{Expr: t.compare(e.Op, args), of: pinot.Boolean}
	case e.Op == sql.ILike || e.Op == sql.NotILike:
		return ignoringCase(e.Op, args)
	case e.Op == sql.Concat && slices.ContainsFunc(args, isText): // and not arrays
		return value{Expr: sql.Fn("CONCAT", asText(args[0]), asText(args[1]), sql.Str("")), of: pinot.String}
	case e.Op == sql.Add || e.Op == sql.Sub || e.Op == sql.Mul:
		if later, ok := addDays(e.Op, args); ok {
			return later
		}
		if args[0].of.Integral() && args[1].of.Integral() {
			of = pinot.Long
		}
	}
	return value{Expr: sql.Apply(e.Op, exprsOf(args)...), of: of}
}

func asText(v value) sql.Expr {
	if v.of == pinot.String {
		return v.Expr
	}
	return &sql.Cast{Value: v.Expr, Type: "VARCHAR"}
}

// ignoringCase restates ILIKE, which the multi-stage engine lacks.
func ignoringCase(op sql.Operator, args []value) value {
	lower := func(e sql.Expr) sql.Expr {
		if literal, ok := e.(*sql.Literal); ok && literal.Kind == sql.StringLiteral {
			return sql.Str(strings.ToLower(literal.Text))
		}
		return sql.Fn("LOWER", e)
	}
	like := sql.Like
	if op == sql.NotILike {
		like = sql.NotLike
	}
	exprs := exprsOf(args)
	for i := range exprs {
		exprs[i] = lower(exprs[i])
	}
	return value{Expr: sql.Apply(like, exprs...), of: pinot.Boolean}
}
