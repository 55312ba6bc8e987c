package rel

import (
	"slices"

	"decant/internal/quirk"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// AtInstant is a query with the values that an engine gives now() and ago() in their places.
func AtInstant(s *sql.Select, now timerange.Instant, engine quirk.Profile) *sql.Select {
	var number sql.Expr = sql.Int(int64(now))
	value := number
	if engine.Has(quirk.TypesNowAsTimestamp) {
		number = sql.Int(int64(timerange.Grain{Width: timerange.Second}.Floor(now)))
		value = &sql.Cast{Value: number, Type: "TIMESTAMP"}
	}
	pinned := sql.Walk(s, sql.Visitor{}) // a copy, which is changed in place
	sql.Walk(pinned, sql.Visitor{Query: func(level *sql.Select) {
		// In WHERE the type makes no difference, and memory compares only with numbers.
		level.Where = timeexpr.PinNowAs(level.Where, now, number)
		for _, e := range besideWhere(level) {
			*e = timeexpr.PinNowAs(*e, now, value)
		}
	}})
	return pinned
}

// ShowsClock reports whether now() or ago() is called anywhere but in a WHERE.
func ShowsClock(s *sql.Select) bool {
	levels, _ := Levels(s)
	readsClock := func(e *sql.Expr) bool { return sql.Find(*e, timeexpr.ReadsClock) != nil }
	return slices.ContainsFunc(levels, func(level *sql.Select) bool { return slices.ContainsFunc(besideWhere(level), readsClock) })
}

// besideWhere points to the expressions of a basic SELECT, other than its WHERE.
func besideWhere(s *sql.Select) []*sql.Expr {
	exprs := []*sql.Expr{&s.Having}
	for i := range s.Items {
		exprs = append(exprs, &s.Items[i].Expr)
	}
	for i := range s.GroupBy {
		exprs = append(exprs, &s.GroupBy[i])
	}
	for i := range s.OrderBy {
		exprs = append(exprs, &s.OrderBy[i].Expr)
	}
	return exprs
}
