package sink

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"

	"github.com/parquet-go/parquet-go"

	"decant/internal/pinot"
)

// The keys of a file's metadata.
const (
	viewMetadata       = "decant.view"
	stampMetadata      = "decant.stamp"
	provenanceMetadata = "decant.provenance"
)

// writeParquet writes a bucket's declared columns as one file.
func writeParquet(ctx context.Context, out io.Writer, b *bucket, view pinot.TableName) error {
	columns := b.columns[:b.declared]
	fields := parquet.Group{} // which is in name order too
	for _, c := range columns {
		fields[c.name] = parquet.Optional(parquetType(c.dataType))
	}
	from, _ := json.Marshal(b.provenance()) // it holds nothing that fails
	const groupRows = 250_000               // a row group is held in memory until it is full
	writer := parquet.NewGenericWriter[any](out, parquet.NewSchema(view.Bare(), fields), parquet.Compression(&parquet.Snappy),
		parquet.MaxRowsPerRowGroup(min(groupRows, 16*int64(b.pageRows))),
		parquet.KeyValueMetadata(viewMetadata, string(view)), parquet.KeyValueMetadata(stampMetadata, b.stamp),
		parquet.KeyValueMetadata(provenanceMetadata, string(from)))
	cells := make(parquet.Row, len(columns))
	err := b.read(ctx, func(row []pinot.Value) error {
		for i, c := range columns {
			cells[i] = parquet.NullValue().Level(0, 0, i)
			if row[i].IsNull() {
				continue
			}
			cell, err := parquetValue(row[i], c.dataType)
			if err != nil {
				return err
			}
			cells[i] = cell.Level(0, 1, i)
		}
		_, err := writer.WriteRows([]parquet.Row{cells})
		return err
	})
	if err != nil {
		return err
	}
	return writer.Close()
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
func readMetadata(in io.ReaderAt, size int64) (view pinot.TableName, stamp string, from provenance) {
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
