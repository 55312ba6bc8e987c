package sql

import (
	"flag"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests. Pass -rapid.seed=0 for a random one.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestBuiltQueriesReparse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkReparses(t, builder{t}.query(2)) })
}

func TestBuiltExpressionsReparse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkExprReparses(t, builder{t}.expr(4)) })
}

func TestPeriodsReparse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		period := time.Duration(rapid.Int64Min(0).Draw(t, "period"))
		got, err := ParsePeriod(FormatPeriod(period))
		if want := period.Truncate(time.Second); err != nil || got != want {
			t.Fatalf("%s parses to %v, %v; want %v", FormatPeriod(period), got, err, want)
		}
	})
}

func TestCreateViewPrintsItsTreeWithoutText(t *testing.T) {
	view := &CreateView{Name: TableName{Name: Quote("v")}, Query: &Select{Items: []SelectItem{{Expr: Int(1)}}}}
	if got, want := view.String(), "CREATE MATERIALIZED VIEW \"v\"\nAS SELECT 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSemicolonAfterCreateViewEscapesItsComment(t *testing.T) {
	script, err := Parse("CREATE MATERIALIZED VIEW v AS SELECT 1 -- note")
	if err != nil {
		t.Fatal(err)
	}
	again, err := Parse(script.Statement.String() + ";")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := again.Statement.(*CreateView).QueryText, "SELECT 1 -- note"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// builder draws random trees, with no regard for what would need parentheses.
type builder struct{ t *rapid.T }

func pick[T any](b builder, choices ...T) T { return rapid.SampledFrom(choices).Draw(b.t, "choice") }

func (b builder) text() string {
	return pick(b, "a", "select", `"`, "'", "''", "--", "/*", "option(a=b", "*", "é日", `\`, ";")
}

func (b builder) ident() Ident {
	return pick(b, Ident{Text: "k"}, Ident{Text: "Day"}, Ident{Text: "_x"}, Quote(b.text()))
}

func (b builder) leaf() Expr {
	return pick[Expr](b,
		&Column{Name: b.ident()}, &Column{Qualifier: []Ident{b.ident()}, Name: b.ident()},
		Int(5), Int(-5), Str(b.text()), Fn("count", &Star{}), Fn("now"),
		&Literal{Kind: NumberLiteral, Text: "1.5e-3"}, &Literal{Kind: BoolLiteral, Text: "true"},
		&Literal{Kind: NullLiteral}, &Literal{Kind: BytesLiteral, Text: "0a"},
		&Literal{Kind: TimestampLiteral, Text: "2026-01-01 00:00:00"})
}

func (b builder) expr(height int) Expr {
	if height == 0 {
		return b.leaf()
	}
	e := func() Expr { return b.expr(height - 1) }
	switch pick(b, "leaf", "unary", "binary", "ternary", "call", "case", "cast", "extract") {
	case "unary":
		return Apply(pick(b, Not, Negate, IsNull, IsNotNull), e())
	case "binary":
		return Apply(pick(b, And, Or, Eq, Ne, Lt, Le, Gt, Ge, In, Like, NotLike, DistinctFrom, NotDistinctFrom,
			Add, Sub, Mul, Div, Mod, Concat, Index), e(), e())
	case "ternary":
		return Apply(pick(b, And, Or, In, NotIn, Between, NotBetween, Like, NotLike), e(), e(), e())
	case "call":
		return &Call{Name: "f", Args: []Expr{e()}, Distinct: pick(b, false, true), Filter: b.optional(height - 1)}
	case "case":
		return &Case{Operand: b.optional(height - 1), Whens: []When{{If: e(), Then: e()}}, Else: b.optional(height - 1)}
	case "cast":
		return &Cast{Value: e(), Type: pick(b, "LONG", "DECIMAL(10, 2)")}
	case "extract":
		return &Extract{Field: "DAY", Value: e()}
	}
	return b.leaf()
}

func (b builder) optional(height int) Expr {
	if pick(b, false, true) {
		return b.expr(height)
	}
	return nil
}

func (b builder) query(depth int) *Select {
	s := &Select{
		Distinct: pick(b, false, true),
		Items:    []SelectItem{{Expr: b.expr(2), Alias: pick(b, Ident{}, b.ident())}, {Expr: &Star{}}},
		From:     &Source{Alias: pick(b, Ident{}, b.ident())},
		Where:    b.optional(2),
		GroupBy:  pick(b, nil, []Expr{b.expr(1), b.expr(1)}),
		Having:   b.optional(1),
		OrderBy: pick(b, nil, []OrderItem{
			{Expr: b.expr(1), Desc: pick(b, false, true), Nulls: pick(b, NullsDefault, NullsFirst, NullsLast)},
		}),
		Limit:  pick(b, nil, new(0), new(10)),
		Offset: pick(b, 0, 20),
	}
	if depth > 0 && pick(b, false, true) {
		s.From.Query = b.query(depth - 1)
		s.With = pick(b, nil, []CommonTable{{Name: b.ident(), Query: b.query(0)}})
	} else {
		s.From.Table = TableName{Database: pick(b, Ident{}, b.ident()), Name: b.ident()}
	}
	return s
}
