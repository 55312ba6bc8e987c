package advisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// profile is what Pinot has said about a table.
type profile struct {
	client   *pinot.Client
	taken    time.Time
	table    *pinot.Table
	siblings []pinot.TableName // the tables of its database
	settings *pinot.Settings
	rows     int64
	bytes    int64 // of one replica; 0 if it is not known

	// time is nil unless the table has a time column that a view can divide.
	time    *timeexpr.Column
	history timerange.Range

	sample     sql.Expr // nil for the whole table
	sampleRows int64
	sampled    []sampled
	runnable   map[string]bool

	// A profile may stand for a join, whose flat table it then has, or for the rows that pass a filter.
	// Such profiles are derived from that of one table, and are remembered with it.
	join    *starJoin
	filter  sql.Expr
	derived map[string]*profile
	// few has the values of columns that have few, and nothing for one that has more.
	few map[string][]*sql.Literal
}

// sampled is how many rows a design has for each of the sample's.
type sampled struct {
	design  design
	density float64
}

var errNoSegments = errors.New("it has no finished segment to build a view from")

func takeProfile(ctx context.Context, client *pinot.Client, cluster pinot.Cluster, name pinot.TableName, now time.Time) (p *profile, err error) {
	p = &profile{client: client, taken: now, runnable: map[string]bool{}, derived: map[string]*profile{}, few: map[string][]*sql.Literal{}}
	p.siblings, err = client.Tables(ctx, name.Database())
	if err != nil {
		return nil, err
	}
	if !slices.Contains(p.siblings, name) {
		recased := slices.IndexFunc(p.siblings, func(t pinot.TableName) bool { return t.Fold() == name.Fold() })
		if recased < 0 {
			return nil, pinot.ErrNoTable
		}
		name = p.siblings[recased]
	}
	p.table, err = client.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := p.findHistory(ctx, cluster); err != nil {
		return nil, err
	}
	p.settings, err = client.ProbeSettings(ctx, cluster, p.table)
	if err != nil {
		return nil, err
	}
	p.rows, err = client.Count(ctx, name, nil)
	if err != nil {
		return nil, err
	}
	p.bytes, _ = client.TableBytes(ctx, p.table) // without it, only rows are weighed
	return p, p.findSample(ctx)
}

func (p *profile) findHistory(ctx context.Context, cluster pinot.Cluster) error {
	var ranges []timerange.Range
	for _, config := range p.table.Configs {
		segments, err := p.client.Segments(ctx, cluster, p.table.Name, config.Type)
		if err != nil {
			return err
		}
		for _, segment := range segments {
			if !segment.Consuming && segment.Rows > 0 {
				ranges = append(ranges, segment.Time.Intersect(timeexpr.Storable))
			}
		}
	}
	if len(ranges) == 0 {
		return errNoSegments
	}
	field, _ := p.table.Schema.Field(p.table.TimeColumn())
	column, err := timeexpr.ColumnOf(field)
	if err == nil {
		p.time = &column
		p.history = timerange.NewSet(ranges...).Hull()
	}
	return nil
}

// enoughRows make a sample that can be trusted.
const enoughRows = 10_000

// findSample takes the last whole day, or more days if that has few rows.
func (p *profile) findSample(ctx context.Context) (err error) {
	end := timerange.Grain{Width: timerange.Day}.Floor(min(p.history.End, timerange.At(p.taken)))
	for length := timerange.Instant(timerange.Day); p.time != nil && end-length > p.history.Start; length *= 4 {
		p.sample = p.time.Filter(p.time.Name, timerange.Set{{Start: end - length, End: end}})
		p.sampleRows, err = p.client.Count(ctx, p.table.Name, p.sample)
		if err != nil || p.sampleRows >= enoughRows {
			return err
		}
	}
	p.sample = nil
	p.sampleRows = max(p.rows, 1)
	return nil
}

// rowsIn is how many rows a span of time holds on average. A span of zero is all time.
func (p *profile) rowsIn(span timerange.Span) float64 {
	if span == 0 || p.time == nil {
		return float64(p.rows)
	}
	return float64(p.rows) * min(1, float64(span)/p.history.Length())
}

// leastDensity is what is known of a design's density without asking. It is exact if the
// design has been sampled; otherwise no design that it refines has more rows.
func (p *profile) leastDensity(d design) (density float64, exact bool) {
	for _, s := range p.sampled {
		if d.refines(s.design) && s.design.refines(d) {
			return s.density, true
		}
		if d.refines(s.design) {
			density = max(density, s.density)
		}
	}
	return density, false
}

// sampling are the options of a query that scans the sample.
var sampling = pinot.Options{pinot.OptionTimeout: "120000"}

// density counts a design's groups in the sample with a sketch, so that Pinot's limit
// on groups does not apply.
func (p *profile) density(ctx context.Context, d design) (float64, error) {
	const log2m = 14
	var group sql.Expr
	var counts []sql.SelectItem
	for _, key := range p.keysOf(d) {
		if p.isArray(key) { // each of its values is taken to occur in each group
			counts = append(counts, sql.SelectItem{Expr: sql.Fn("DISTINCTCOUNTHLLMV", key, sql.Int(log2m))})
			continue
		}
		text := &sql.Cast{Value: key, Type: "STRING"}
		if group == nil {
			group = text
		} else {
			group = sql.Fn("CONCAT", group, text, sql.Str("|"))
		}
	}
	if group != nil {
		counts = append(counts, sql.SelectItem{Expr: sql.Fn("DISTINCTCOUNTHLL", group, sql.Int(log2m))})
	}
	groups := 1.0
	if counts != nil {
		count := &sql.Select{Items: counts, From: p.table.Name.Source(), Where: sql.Apply(sql.And, p.sample, p.filter)}
		rows, err := p.client.Select(ctx, p.query(count, sampling))
		if err != nil {
			return 0, err
		}
		if len(rows) == 0 {
			return 0, errNoSegments
		}
		for _, count := range rows[0] {
			groups *= count.Float()
		}
	}
	density := min(1, groups/float64(p.sampleRows))
	p.sampled = append(p.sampled, sampled{d, density})
	return density, nil
}

// runs asks whether this Pinot can build a design. Plain columns and the grain make no
// difference to that.
func (p *profile) runs(ctx context.Context, d design) (bool, error) {
	if p.join != nil {
		return true, nil // its view holds only what the query computes, which accepts asks about
	}
	d.keys = slices.DeleteFunc(slices.Clone(d.keys), isColumn)
	if p.time != nil {
		d.grain = timerange.Day
	}
	create := p.statement(d, p.target().Name)
	return p.askOnce(create.String(), func() (refused bool, err error) {
		_, err = define.Compile(ctx, create, p.target(), define.Probes{Client: p.client})
		return refusal.KindOf(err) == refusal.Invalid, err
	})
}

// accepts asks whether Pinot can run a query at all, reading no row.
func (p *profile) accepts(ctx context.Context, request rewrite.Request) (bool, error) {
	options, _ := request.Options.Decisive()
	unread := rel.Refiltered(request.Select, pinot.NoRows)
	if p.join != nil { // with LIMIT 0 Pinot only plans it
		unread.Where = nil
		unread.Limit = new(0)
	}
	query := p.query(unread, options)
	return p.askOnce(options.String()+" "+query.SQL, func() (refused bool, err error) {
		_, err = p.client.Query(ctx, query)
		return slices.ContainsFunc(pinot.QueryFaults, func(code pinot.ErrorCode) bool { return pinot.HasCode(err, code) }), err
	})
}

// askOnce remembers a yes or a refusal, but no other failure.
func (p *profile) askOnce(question string, ask func() (refused bool, err error)) (bool, error) {
	if _, asked := p.runnable[question]; !asked {
		refused, err := ask()
		if err != nil && !refused {
			return false, err
		}
		p.runnable[question] = !refused
	}
	return p.runnable[question], nil
}

// target is what a proposal is compiled against.
func (p *profile) target() define.Target {
	return define.Target{
		Name: "proposal", Inputs: []define.Input{{Name: p.table.Name, Table: p.table}}, Base: p.table,
		Settings: p.settings, Now: timerange.At(p.taken), OnlyStates: true,
	}
}
