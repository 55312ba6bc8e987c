package parquet

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"

	"github.com/parquet-go/parquet-go"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

// The keys of a file's metadata.
const (
	viewMetadata       = "decant.view"
	stampMetadata      = "decant.stamp"
	provenanceMetadata = "decant.provenance"
)

// writeParquet writes a bucket's declared columns as one file.
func writeParquet(ctx context.Context, out io.Writer, b *feed.Bucket, view pinot.TableName) error {
	columns := b.Layout.Columns[:b.Layout.Declared]
	fields := parquet.Group{} // which is in name order too
	for _, c := range columns {
		node := parquetType(c.Type)
		if c.List {
			node = parquet.List(node)
		}
		fields[c.Name] = parquet.Optional(node)
	}
	from, _ := json.Marshal(b.Provenance()) // it holds nothing that fails
	const groupRows = 250_000               // a row group is held in memory until it is full
	writer := parquet.NewGenericWriter[any](out, parquet.NewSchema(view.Bare(), fields), parquet.Compression(&parquet.Snappy),
		parquet.MaxRowsPerRowGroup(min(groupRows, 16*int64(b.Layout.PageRows))),
		parquet.KeyValueMetadata(viewMetadata, string(view)), parquet.KeyValueMetadata(stampMetadata, b.Stamp),
		parquet.KeyValueMetadata(provenanceMetadata, string(from)))
	cells := make(parquet.Row, len(columns))
	err := b.Read(ctx, func(row []pinot.Value) error {
		cells = cells[:0]
		for i, c := range columns {
			var err error
			cells, err = appendCells(cells, i, c, row[i])
			if err != nil {
				return err
			}
		}
		_, err := writer.WriteRows([]parquet.Row{cells})
		return err
	})
	if err != nil {
		return err
	}
	return writer.Close()
}

// appendCells adds a column's value to a row. A cell's definition level counts the optional and
// repeated nodes above it that are there, and its repetition level is 1 if it goes on with a list.
func appendCells(row parquet.Row, position int, c feed.Column, v pinot.Value) (parquet.Row, error) {
	if v.IsNull() {
		return append(row, parquet.NullValue().Level(0, 0, position)), nil
	}
	if !c.List {
		cell, err := parquetValue(v, c.Type)
		return append(row, cell.Level(0, 1, position)), err
	}
	elements, err := c.Elements(v)
	if len(elements) == 0 {
		return append(row, parquet.NullValue().Level(0, 1, position)), err
	}
	for i, element := range elements {
		cell, err := parquetValue(element, c.Type)
		if err != nil {
			return nil, err
		}
		row = append(row, cell.Level(min(i, 1), 2, position))
	}
	return row, nil
}

// parquetType makes a BIG_DECIMAL text, since a Parquet decimal has one scale for all rows.
func parquetType(t pinot.DataType) parquet.Node {
	switch t {
	case pinot.Int:
		return parquet.Int(32)
	case pinot.Long:
		return parquet.Int(64)
	case pinot.Float:
		return parquet.Leaf(parquet.FloatType)
	case pinot.Double:
		return parquet.Leaf(parquet.DoubleType)
	case pinot.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case pinot.Timestamp:
		return parquet.Timestamp(parquet.Millisecond)
	case pinot.Bytes:
		return parquet.Leaf(parquet.ByteArrayType)
	}
	return parquet.String()
}

func parquetValue(v pinot.Value, t pinot.DataType) (parquet.Value, error) {
	switch t {
	case pinot.Int:
		return parquet.Int32Value(int32(v.Int())), nil
	case pinot.Long, pinot.Timestamp:
		return parquet.Int64Value(v.Int()), nil
	case pinot.Float:
		return parquet.FloatValue(float32(v.Float())), nil
	case pinot.Double:
		return parquet.DoubleValue(v.Float()), nil
	case pinot.Boolean:
		return parquet.BooleanValue(v.Int() != 0), nil
	case pinot.Bytes:
		decoded, err := hex.DecodeString(v.Text())
		return parquet.ByteArrayValue(decoded), err
	}
	return parquet.ByteArrayValue([]byte(v.Text())), nil
}

// readMetadata gives what writeParquet recorded, or nothing for a damaged file.
func readMetadata(in io.ReaderAt, size int64) (view pinot.TableName, stamp string, from feed.Provenance) {
	file, err := parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return "", "", from
	}
	name, _ := file.Lookup(viewMetadata)
	stamp, _ = file.Lookup(stampMetadata)
	text, _ := file.Lookup(provenanceMetadata)
	_ = json.Unmarshal([]byte(text), &from) // a file without it is judged by its partition's time
	return pinot.TableName(name), stamp, from
}
