package iceberg

import (
	"encoding/hex"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/shopspring/decimal"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

const microsPerMilli = 1000

// appendRow adds a row to the builders of its columns, and gives about how many bytes that took.
func appendRow(to *array.RecordBuilder, columns []feed.Column, row []pinot.Value) (size int, err error) {
	for i, column := range columns {
		if err := appendCell(to.Field(i), column, row[i]); err != nil {
			return 0, fmt.Errorf("column %s: %w", column.Name, err)
		}
		size += 8 + len(row[i].Text())
	}
	return size, nil
}

func appendCell(to array.Builder, column feed.Column, v pinot.Value) error {
	list, isList := to.(*array.ListBuilder)
	if !isList || v.IsNull() {
		return appendValue(to, v)
	}
	elements, err := column.Elements(v)
	list.Append(true)
	for i := 0; err == nil && i < len(elements); i++ {
		err = appendValue(list.ValueBuilder(), elements[i])
	}
	return err
}

// appendValue never rounds: a value that the column cannot hold is an error.
func appendValue(to array.Builder, v pinot.Value) error {
	if v.IsNull() {
		to.AppendNull()
		return nil
	}
	switch to := to.(type) {
	case *array.Int32Builder:
		to.Append(int32(v.Int()))
	case *array.Int64Builder:
		to.Append(v.Int())
	case *array.Float32Builder:
		to.Append(float32(v.Float()))
	case *array.Float64Builder:
		to.Append(v.Float())
	case *array.BooleanBuilder:
		to.Append(v.Int() != 0)
	case *array.StringBuilder:
		to.Append(v.Text())
	case *array.BinaryBuilder:
		decoded, err := hex.DecodeString(v.Text())
		to.Append(decoded)
		return err
	case *array.TimestampBuilder:
		if v.Int() > math.MaxInt64/microsPerMilli || v.Int() < math.MinInt64/microsPerMilli {
			return fmt.Errorf("the timestamp %d is beyond what Iceberg holds; export a view that leaves it out, or casts it to LONG", v.Int())
		}
		to.Append(arrow.Timestamp(v.Int() * microsPerMilli))
	case *array.Decimal128Builder:
		return appendDecimal(to, v.Text())
	default:
		return fmt.Errorf("cannot write the type %v", to.Type())
	}
	return nil
}

func appendDecimal(to *array.Decimal128Builder, text string) error {
	number, err := decimal.NewFromString(text)
	if err != nil {
		return err
	}
	t := to.Type().(*arrow.Decimal128Type)
	scaled := number.Shift(t.Scale)
	if !scaled.IsInteger() || scaled.Abs().Cmp(decimal.New(1, t.Precision)) >= 0 {
		return fmt.Errorf("%.60s does not fit decimal(%d, %d); create the sink again with another DECIMAL_SCALE, into a new table", text, t.Precision, t.Scale)
	}
	to.Append(decimal128.FromBigInt(scaled.BigInt()))
	return nil
}
