package advisor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// design is a view that might be made. It is not changed in place.
type design struct {
	grain    timerange.Span // one of grains, or zero in a table with no time
	keys     []sql.Expr     // besides the time
	measures []*aggregate.Measure
	nulls    bool
}

// grain is a step of time, with the words for a view of it and for its time key.
type grain struct {
	span        timerange.Span
	view, alias string
}

// grains each divide the one before.
var grains = []grain{
	{timerange.Day, "daily", "day_start"}, {timerange.Hour, "hourly", "hour_start"},
	{15 * timerange.Minute, "15min", "step_start"}, {5 * timerange.Minute, "5min", "step_start"},
	{timerange.Minute, "1min", "minute_start"}, {timerange.Second, "1sec", "second_start"},
}

func grainOf(span timerange.Span) grain {
	for _, g := range grains {
		if g.span == span {
			return g
		}
	}
	return grain{view: "totals"}
}

func isColumn(e sql.Expr) bool {
	_, ok := e.(*sql.Column)
	return ok
}

// gives reports whether a key is one of d's, or can be computed from them.
func (d design) gives(key sql.Expr) bool {
	missing := func(name string) bool {
		return !slices.ContainsFunc(d.keys, func(e sql.Expr) bool { return isColumn(e) && e.(*sql.Column).Name.Text == name })
	}
	return !slices.ContainsFunc(rel.Columns(key), missing) || !isColumn(key) && rel.IndexOf(d.keys, key) >= 0
}

// stores reports whether d has every state of a measure. Every view counts its rows.
func (d design) stores(m *aggregate.Measure) bool {
	if slices.Contains(d.measures, m) {
		return true
	}
	for _, state := range m.States {
		same := func(other aggregate.State) bool { return other.Kind == state.Kind && other.Key() == state.Key() }
		counts := state.Kind == aggregate.Rows && state.Filter == nil
		if !counts && !slices.ContainsFunc(d.measures, func(own *aggregate.Measure) bool { return slices.ContainsFunc(own.States, same) }) {
			return false
		}
	}
	return true
}

// refines reports whether each of d's groups lies within one of other's.
func (d design) refines(other design) bool {
	return d.grain <= other.grain && !slices.ContainsFunc(other.keys, func(key sql.Expr) bool { return !d.gives(key) })
}

// covers reports whether d answers whatever other does.
func (d design) covers(other design) bool {
	return d.nulls == other.nulls && d.refines(other) && !slices.ContainsFunc(other.measures, func(m *aggregate.Measure) bool { return !d.stores(m) })
}

// union is the smallest design that covers both, which must agree about nulls.
func (d design) union(other design) design {
	both := design{grain: min(d.grain, other.grain), nulls: d.nulls}
	keys := slices.Concat(d.keys, other.keys)
	rank := func(key sql.Expr) string { return strconv.FormatBool(!isColumn(key)) + key.String() } // columns first
	slices.SortFunc(keys, func(a, b sql.Expr) int { return cmp.Compare(rank(a), rank(b)) })
	for _, key := range keys {
		if !both.gives(key) {
			both.keys = append(both.keys, key)
		}
	}
	for _, m := range slices.Concat(d.measures, other.measures) {
		if !both.stores(m) {
			both.measures = append(both.measures, m)
		}
	}
	return both
}

// keysOf lists all of a design's keys, the time first.
func (p *profile) keysOf(d design) []sql.Expr {
	if p.time == nil {
		return d.keys
	}
	var key sql.Expr = sql.Col(p.time.Name)
	unit := map[timerange.Span]string{timerange.Day: "DAY", timerange.Hour: "HOUR", timerange.Minute: "MINUTE", timerange.Second: "SECOND"}[d.grain]
	step := p.time.Resolution()
	switch {
	case step.Months > 0 || step.Width >= d.grain: // the column is that coarse itself
	case unit != "":
		key = sql.Fn("DATETRUNC", sql.Str(unit), p.time.Millis(p.time.Name))
	default:
		const millis = "1:MILLISECONDS:EPOCH"
		key = sql.Fn("DATETIMECONVERT", p.time.Millis(p.time.Name), sql.Str(millis), sql.Str(millis), sql.Str(fmt.Sprintf("%d:MINUTES", d.grain/timerange.Minute)))
	}
	return append([]sql.Expr{key}, d.keys...)
}

// statement writes a design as a person would.
func (p *profile) statement(d design, name pinot.TableName) *sql.CreateView {
	s := &sql.Select{From: &sql.Source{Table: p.table.Name.AsWritten()}, Where: unquoted(p.filter)}
	var groupBy []string
	add := func(e sql.Expr, wish string) sql.Ident {
		item := sql.SelectItem{Expr: unquoted(e)}
		if column, ok := item.Expr.(*sql.Column); ok && !notInName.MatchString(column.Name.Text) {
			s.Items = append(s.Items, item)
			return column.Name
		}
		item.Alias = sql.Name(unique(wish, func(alias string) bool {
			_, shadows := p.table.Schema.Field(alias)
			return shadows || slices.ContainsFunc(s.Items, func(other sql.SelectItem) bool { return other.Alias.Text == alias })
		}))
		s.Items = append(s.Items, item)
		return item.Alias
	}
	for i, key := range p.keysOf(d) {
		wish := words(p.bareColumns(key)...) + "_group"
		if i == 0 && p.time != nil {
			wish = grainOf(d.grain).alias
		}
		alias := add(key, wish)
		s.GroupBy = append(s.GroupBy, &sql.Column{Name: alias})
		groupBy = append(groupBy, alias.String())
	}
	add(sql.Fn("COUNT", &sql.Star{}), "row_count")
	for _, m := range d.measures {
		add(m.Call, words(append([]string{m.Call.Func()}, p.bareColumns(m.Call)...)...))
	}
	return &sql.CreateView{Name: name.AsWritten(), Properties: p.properties(d), Query: s, QueryText: formatQuery(s, groupBy)}
}

// formatQuery puts each output on a line of its own.
func formatQuery(s *sql.Select, groupBy []string) string {
	var items []string
	for _, item := range s.Items {
		text := item.Expr.String()
		if item.Alias.Text != "" {
			text += " AS " + item.Alias.String()
		}
		items = append(items, text)
	}
	text := "SELECT " + strings.Join(items, ",\n  ") + "\nFROM " + strings.ReplaceAll(fromText(s.From), " JOIN ", "\nJOIN ")
	if s.Where != nil {
		text += "\nWHERE " + s.Where.String()
	}
	if len(groupBy) > 0 {
		text += "\nGROUP BY " + strings.Join(groupBy, ", ")
	}
	return text
}

func fromText(from *sql.Source) string {
	all := &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: from}
	return strings.TrimPrefix(all.String(), "SELECT * FROM ")
}

// bucketLength is a day, unless that has only a few hundred rows, which do not justify a segment.
func (p *profile) bucketLength() timerange.Span {
	if p.time != nil && p.time.Resolution().Width > 0 && p.rowsIn(timerange.Day) < 1000 {
		return 30 * timerange.Day
	}
	return timerange.Day
}

func (p *profile) properties(d design) (properties []sql.Property) {
	if days := p.bucketLength() / timerange.Day; days > 1 {
		properties = append(properties, sql.Property{Key: "bucketTimePeriod", Value: fmt.Sprintf("%dd", days)})
	}
	if d.nulls != p.settings.NullHandling {
		properties = append(properties, sql.Property{Key: "nullHandlingEnabled", Value: strconv.FormatBool(d.nulls)})
	}
	return properties
}

// nameOf names a view after its table, its grain and its first keys.
func (p *profile) nameOf(d design, taken func(pinot.TableName) bool) pinot.TableName {
	base := p.name()
	parts := []string{base.Bare(), grainOf(d.grain).view}
	columns := p.bareColumns(d.keys...)
	if len(columns) > 0 {
		parts = slices.Concat(parts, []string{"by"}, columns[:min(len(columns), 3)])
	}
	wish := strings.TrimSuffix(string(base), base.Bare()) + words(parts...)
	return pinot.TableName(unique(wish, func(name string) bool { return taken(pinot.TableName(name)) }))
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

func words(parts ...string) string {
	name := strings.ToLower(notInName.ReplaceAllString(strings.Join(parts, "_"), "_"))
	return name[:min(len(name), 80)]
}

func unique(wish string, taken func(string) bool) string {
	name := wish
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(wish, "_", n)
	}
	return name
}

// unquoted drops the quotes that names do not need.
func unquoted(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if column, ok := e.(*sql.Column); ok {
			return &sql.Column{Name: sql.Name(column.Name.Text)}
		}
		return nil
	})
}
