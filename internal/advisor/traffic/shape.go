package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Shape is the queries that differ only in their LIMIT, and in the values that their
// WHERE and HAVING compare with.
type Shape struct {
	Text    string            `json:"text"`
	Tables  []pinot.TableName `json:"tables"`
	Options string            `json:"options,omitempty"` // the engine and null handling
	// Specimen is a query of this shape with made-up values. It is empty if no view
	// could answer one, whatever it held.
	Specimen string `json:"specimen,omitempty"`
	// Limit and Offset are those of the latest.
	Limit  *int `json:"limit,omitempty"`
	Offset int  `json:"offset,omitempty"`

	Count  int64             `json:"count"`
	Missed int64             `json:"missed"`
	Took   time.Duration     `json:"tookNanos"` // all of them together
	Seen   timerange.Instant `json:"seenMs"`
	// Bounded counts those that asked for a range of time, and Spanned adds up the ranges.
	Bounded int64   `json:"bounded,omitempty"`
	Spanned float64 `json:"spannedMs,omitempty"`
	// OnBroker are the latest times of the broker's own answers.
	OnBroker []Timing `json:"onBroker,omitempty"`

	// View answered the latest, or else Reason and Detail say why none did.
	View   pinot.TableName `json:"view,omitempty"`
	Reason reason.Code     `json:"reason,omitempty"`
	Detail string          `json:"detail,omitempty"`

	steady   []Steady
	compared int
}

// Span is the mean length of the range of time that the queries ask for, or zero for all time.
func (s *Shape) Span() timerange.Span {
	if s.Bounded == 0 {
		return 0
	}
	return timerange.Span(s.Spanned / float64(s.Bounded))
}

// Template is the latest query with its options, and with a blank for each value.
func (s *Shape) Template() string {
	var text strings.Builder
	for option := range strings.SplitSeq(s.Options, ";") {
		if name, value, ok := strings.Cut(option, "="); ok {
			fmt.Fprintf(&text, "SET %s = %t;\n", name, strings.EqualFold(value, "true"))
		}
	}
	text.WriteString(s.Text)
	if s.Limit != nil {
		fmt.Fprintf(&text, " LIMIT %d", *s.Limit)
	}
	if s.Offset != 0 {
		fmt.Fprintf(&text, " OFFSET %d", s.Offset)
	}
	return text.String()
}

func (s *Shape) key() shapeKey {
	return shapeKey{s.Text, s.Options, s.Tables[0], s.Specimen != ""}
}

type shapeKey struct {
	text, options string
	table         pinot.TableName
	answerable    bool
}

// maxText bounds what is kept of a shape.
const maxText = 8 << 10

// shapeOf gives nil for a query that reads no table, since nobody could be given the
// right to see it. The compound is what compoundOf gives.
func shapeOf(q *Query, compound *sql.Select) *Shape {
	options, answerable := q.Request.Options.Decisive()
	s := &Shape{Options: options.String(), Tables: tablesOf(q)}
	if len(s.Tables) == 0 {
		return nil
	}
	query := cmp.Or(q.Request.Select, compound)
	if query == nil {
		s.Text = sql.Blanked(q.SQL)
	} else {
		shown := revalueAll(query, func(sql.Expr) sql.Expr { return &sql.Literal{Text: sql.Blank} })
		s.Limit, s.Offset = shown.Limit, shown.Offset
		shown.Limit, shown.Offset = nil, 0
		s.Text = shown.String()
	}
	switch {
	case len(s.Text) > maxText:
		s.Text = strings.ToValidUTF8(s.Text[:maxText], "") + "…"
	case answerable && query != nil:
		s.Specimen = revalueAll(query, madeUp).String()
	}
	return s
}

func tablesOf(q *Query) (tables []pinot.TableName) {
	if q.Request.Select != nil {
		table, err := q.Request.Table()
		if err != nil {
			return nil
		}
		return []pinot.TableName{table}
	}
	for _, mention := range mentionsIn(q.SQL) {
		table, err := pinot.ResolveName(mention.Table, q.Request.Database)
		if err == nil && !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	return tables
}

// mentionsIn gives none for a text that cannot be read, since that may name any table.
func mentionsIn(text string) []*sql.Source {
	script, err := sql.Parse(text)
	if err != nil {
		return nil
	}
	return sql.TraitsOf(script.Query()).Tables
}

func madeUp(value sql.Expr) sql.Expr {
	if literal, ok := value.(*sql.Literal); ok && literal.Kind == sql.NumberLiteral {
		return sql.Int(1)
	}
	return sql.Str("1")
}

// Refilter is s with f applied to the WHERE and the HAVING of each of its levels.
func Refilter(s *sql.Select, f func(sql.Expr) sql.Expr) *sql.Select {
	out := *s
	out.Where, out.Having, out.With = f(s.Where), f(s.Having), slices.Clone(s.With)
	for i := range out.With {
		out.With[i].Query = Refilter(out.With[i].Query, f)
	}
	if s.From != nil && s.From.Query != nil {
		out.From = &sql.Source{Query: Refilter(s.From.Query, f), Alias: s.From.Alias}
	}
	return &out
}

// revaluer replaces the values that a query compares with.
type revaluer func(sql.Expr) sql.Expr

// condition also shortens lists, and runs of ORs, that repeat once their values are gone.
func (r revaluer) condition(e sql.Expr) sql.Expr {
	operation, ok := e.(*sql.Operation)
	switch {
	case !ok:
		return sql.MapChildren(e, r.operand) // a CASE, or a call such as REGEXP_LIKE
	case operation.Op == sql.In || operation.Op == sql.NotIn:
		return sql.Apply(operation.Op, append([]sql.Expr{r.operand(operation.Args[0])}, distinct(operation.Args[1:], r.operand)...)...)
	case operation.Op == sql.And || operation.Op == sql.Or || operation.Op == sql.Not:
		return sql.Apply(operation.Op, distinct(operation.Args, r.condition)...)
	}
	return sql.MapChildren(e, r.operand)
}

// operand keeps what says how a value is computed, such as the unit of a DATETRUNC.
func (r revaluer) operand(e sql.Expr) sql.Expr {
	if rel.Constant(e) && sql.Find(e, isSubquery) == nil {
		return r(e)
	}
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		_, choice := e.(*sql.Case)
		operation, _ := e.(*sql.Operation)
		call, _ := e.(*sql.Call)
		switch {
		case aggregate.Is(e):
			return e
		case choice, rel.Predicate(e), operation != nil && strings.HasSuffix(string(operation.Op), "LIKE"), call != nil && call.Func() == "regexplike":
			return r.condition(e)
		}
		return nil
	})
}

func distinct(exprs []sql.Expr, f func(sql.Expr) sql.Expr) (out []sql.Expr) {
	seen := map[string]bool{}
	for _, e := range exprs {
		e = f(e)
		text := e.String()
		if !seen[text] {
			seen[text], out = true, append(out, e)
		}
	}
	return out
}

// clocks are the ways in which a column is tried as a time, since the log knows no schema.
var clocks = []timeexpr.Column{
	{Type: pinot.Timestamp, Unit: pinot.Millis},
	{Type: pinot.Long, Unit: pinot.Millis},
	{Type: pinot.Long, Unit: pinot.Unit(time.Second)},
}

// recentPast is where a lower bound must lie to be taken for a time.
var recentPast = timerange.Range{Start: timerange.At(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)), End: timeexpr.Storable.End}

// spanOf is the length of the range of time that a query asks for, or zero if it shows none.
func spanOf(s *sql.Select, now timerange.Instant) timerange.Span {
	filter := timeexpr.PinNow(s.Where, now)
	for _, term := range sql.Terms(sql.And, filter) {
		if operation, ok := term.(*sql.Operation); !ok || !slices.Contains([]sql.Operator{sql.Ge, sql.Gt, sql.Between}, operation.Op) {
			continue
		}
		for _, name := range rel.Columns(term) {
			for _, clock := range clocks {
				clock.Name = name
				asked := clock.Bounds(filter, timeexpr.Dialect{Zone: pinot.FixedZone(0)}).Hull()
				if !asked.End.Finite() {
					asked.End = now
				}
				if !asked.Empty() && asked.Start >= recentPast.Start && asked.Start < recentPast.End {
					return timerange.Span(asked.End - asked.Start)
				}
			}
		}
	}
	return 0
}
