package memory

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// servable leaves out the views that no plan reads.
func servable(view *catalog.View) bool { return view.HasStates() && !view.Policy.RewriteDisabled }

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
			fields = append(fields, field{state.Columns[i], cell.Type, cell.Wide}) // held like a key, and not as doubles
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

// LoadFrom gives a Loader that reads through a broker. settings gives those of a base table, or nil.
func LoadFrom(client *pinot.Client, settings func(pinot.TableName) *pinot.Settings) Loader {
	return func(ctx context.Context, view *catalog.View, part catalog.Part, like *Part) (*Part, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		known := settings(view.Base)
		if known == nil {
			return nil, errors.New("the brokers' settings are not known yet")
		}
		builder := newBuilder(fieldsOf(view))
		stored := part.Rows
		if !known.Release.Has(quirk.UnsoundNullHandling) {
			builder.defaults = defaultsOf(view, builder.fields)
			stored += part.Twins
		}
		var read int64
		page := min(max(4<<20*part.Rows/leastSize(view, part), 1), 50_000)
		for first := int64(0); first <= stored; {
			rows, err := client.Select(ctx, builder.pageQuery(view, part, first, int(page)))
			if errors.Is(err, pinot.ErrGroupsLost) && page > 1 { // the brokers limit the size of a reply
				page /= 2
				continue
			}
			if err == nil {
				read += int64(len(rows))
				err = builder.add(builder.withoutJoined(rows))
			}
			if err != nil {
				return nil, err
			}
			first += page
		}
		if read != stored {
			return nil, fmt.Errorf("the broker returned %d of the part's %d rows", read, stored)
		}
		return builder.finish(like), nil
	}
}

// pageQuery also selects each row's kind, if the builder is to have the twins.
func (b *builder) pageQuery(view *catalog.View, part catalog.Part, first int64, size int) pinot.Query {
	fields := b.fields
	kinds := catalog.CountedRows(part)
	if b.keepsNulls() && part.Twins > 0 {
		fields = append(slices.Clone(fields), field{name: catalog.MarkerColumn})
		kinds = sql.Apply(sql.Ne, sql.Col(catalog.MarkerColumn), sql.Int(int64(catalog.MarkerRow)))
	}
	page := &sql.Select{From: view.Storage.Table.Source(), Limit: &size}
	page.Where = sql.Apply(sql.And, catalog.InPartRows(part, first, int64(size)), kinds)
	for i, f := range fields {
		var e sql.Expr = sql.Col(f.name)
		if f.t == pinot.Timestamp {
			e = &sql.Cast{Value: e, Type: "LONG"}
		}
		page.Items = append(page.Items, merge.Aliased(e, i))
	}
	page = view.Unstored.Restate(page)
	return pinot.Query{Table: view.Storage.Table, SQL: page.String(), Options: pinot.Options{pinot.OptionNullHandling: strconv.FormatBool(b.keepsNulls())}}
}

// withoutJoined drops the rows that twins make together, and the kinds of the others.
func (b *builder) withoutJoined(rows [][]pinot.Value) [][]pinot.Value {
	width := len(b.fields)
	kept := rows[:0]
	for _, row := range rows {
		if len(row) == width || row[width].Int() != int64(catalog.JoinedRow) {
			kept = append(kept, row[:width])
		}
	}
	return kept
}

// builder collects a part's rows.
type builder struct {
	fields  []field
	rows    int
	columns []column
	codes   []map[pinot.Value]int32 // by column, in the order in which they were met
	// defaults are those of the fields, if the rows are read with null handling.
	defaults []pinot.Value
}

func (b *builder) keepsNulls() bool { return b.defaults != nil }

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
	if v.IsNull() && !b.fields[i].key && b.keepsNulls() {
		b.columns[i].nullRows = append(b.columns[i].nullRows, int32(b.rows))
		v = b.defaults[i]
	}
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
		if f.t == pinot.Timestamp && !v.IsNull() {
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
	part.keepsNulls = b.keepsNulls()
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
