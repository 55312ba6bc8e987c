package memory

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// servable leaves out the views that no plan reads, and those whose nulls would need
// rules of their own here.
func servable(view *catalog.View) bool {
	return view.HasStates() && !view.NullHandling && !view.Policy.RewriteDisabled
}

// field is a column to load.
type field struct {
	name string
	t    pinot.DataType
	key  bool
}

func fieldsOf(view *catalog.View) []field {
	var fields []field
	for i, key := range view.Keys {
		// The time key is reached through the column of times.
		if view.Time == nil || i != view.Time.Key {
			fields = append(fields, field{key.Column, key.Type, true})
		}
	}
	if view.Time != nil {
		fields = append(fields, field{catalog.TimeColumn, view.Time.Column.Type, true})
	}
	for _, state := range view.States {
		for i, cell := range state.Kind.Cells() {
			fields = append(fields, field{state.Columns[i], cell.Type, false})
		}
	}
	return fields
}

// leastSize is what a part will take at least. Dictionaries and sketches that grow
// with their input add to it.
func leastSize(view *catalog.View, part catalog.Part) int64 {
	perRow := 8 * (len(view.Keys) + len(view.States))
	for _, state := range view.States {
		perRow += aggregate.State{Kind: state.Kind, Size: state.Size}.LeastBytes()
	}
	return part.Rows * int64(perRow)
}

// Loader reads a part from the view's table. It is also given another part of the
// view, or nil, to share dictionaries with.
type Loader func(ctx context.Context, view *catalog.View, part catalog.Part, like *Part) (*Part, error)

// LoadFrom gives a Loader that reads through a broker.
func LoadFrom(client *pinot.Client) Loader {
	return func(ctx context.Context, view *catalog.View, part catalog.Part, like *Part) (*Part, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		builder := newBuilder(fieldsOf(view))
		page := min(max(4<<20*part.Rows/leastSize(view, part), 1), 50_000)
		for first := int64(0); first <= part.Rows; {
			rows, err := client.Select(ctx, pageQuery(view, part, builder.fields, first, int(page)))
			if errors.Is(err, pinot.ErrGroupsLost) && page > 1 { // the brokers limit the size of a reply
				page /= 2
				continue
			}
			if err == nil {
				err = builder.add(rows)
			}
			if err != nil {
				return nil, err
			}
			first += page
		}
		if int64(builder.rows) != part.Rows {
			return nil, fmt.Errorf("the broker returned %d of the part's %d rows", builder.rows, part.Rows)
		}
		return builder.finish(like), nil
	}
}

func pageQuery(view *catalog.View, part catalog.Part, fields []field, first int64, size int) pinot.Query {
	page := &sql.Select{From: view.Storage.Table.Source(), Limit: &size}
	page.Where = sql.Apply(sql.And, catalog.InPartRows(part, first, int64(size)), catalog.CountedRows(part))
	for i, f := range fields {
		var e sql.Expr = sql.Col(f.name)
		if f.t == pinot.Timestamp {
			e = &sql.Cast{Value: e, Type: "LONG"}
		}
		page.Items = append(page.Items, merge.Aliased(e, i))
	}
	return pinot.Query{Table: view.Storage.Table, SQL: page.String(), Options: pinot.Options{pinot.OptionNullHandling: "false"}}
}

// builder collects a part's rows.
type builder struct {
	fields  []field
	rows    int
	columns []column
	codes   []map[pinot.Value]int32 // by column, in the order in which they were met
}

func newBuilder(fields []field) *builder {
	b := &builder{fields: fields, columns: make([]column, len(fields))}
	for range fields {
		b.codes = append(b.codes, map[pinot.Value]int32{})
	}
	return b
}

func (b *builder) add(rows [][]pinot.Value) error {
	for _, row := range rows {
		for i, v := range row {
			if err := b.addValue(i, v); err != nil {
				return err
			}
		}
		b.rows++
	}
	return nil
}

func (b *builder) addValue(i int, v pinot.Value) (err error) {
	switch f, c := b.fields[i], &b.columns[i]; {
	case !f.key && f.t.Numeric():
		c.numbers = append(c.numbers, v.Float())
	case !f.key && f.t == pinot.Bytes:
		if c.ends == nil {
			c.ends = []int32{0}
		}
		c.blob, err = hex.AppendDecode(c.blob, []byte(v.Text()))
		c.ends = append(c.ends, int32(len(c.blob)))
	default:
		if f.t == pinot.Timestamp {
			v = pinot.Time(timerange.Instant(v.Int()))
		}
		code, known := b.codes[i][v]
		if !known {
			code = int32(len(b.codes[i]))
			b.codes[i][v] = code
		}
		c.codes = append(c.codes, code)
	}
	return err
}

func (b *builder) finish(like *Part) *Part {
	part := &Part{id: partID(partsMade.Add(1)), rows: b.rows, columns: b.columns, missing: make([][]pinot.Value, len(b.columns))}
	for i := range part.columns {
		values := make([]pinot.Value, len(b.codes[i]))
		for v, code := range b.codes[i] {
			values[code] = v
		}
		var shared *dictionary
		if like != nil {
			shared = like.columns[i].dictionary
		}
		if len(values) > 0 {
			part.missing[i] = part.columns[i].encode(values, shared)
		}
		part.bytes, part.growth = part.bytes+part.columns[i].trim(), part.growth+entriesSize(part.missing[i])
	}
	return part
}
