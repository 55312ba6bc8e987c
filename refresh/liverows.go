package refresh

import (
	"context"
	"fmt"
	"slices"

	"decant/internal/pinot"
)

// emitRows finishes the bucket's groups as a build would, and gives emit some columns
// of the storage table for each. It stores nothing.
func (r *reader) emitRows(ctx context.Context, columns []string, emit func([]pinot.Value) error) error {
	parts, err := newPartWriter(r)
	if err != nil {
		return err
	}
	rows := &rowEmitter{notNull: r.status.NotNull, emit: emit}
	for _, name := range columns {
		position := slices.IndexFunc(parts.fields, func(f field) bool { return f.name == name })
		rows.fields = append(rows.fields, parts.fields[position])
	}
	return r.readSlice(ctx, slice{r.bucket.Range, 0, allHashes}, r.old.Rows(), rows)
}

// rowEmitter passes on the rows that a partWriter would store.
type rowEmitter struct {
	notNull []string
	fields  []field
	emit    func([]pinot.Value) error
}

func (e *rowEmitter) add(_ context.Context, v *values) error {
	row := make([]pinot.Value, len(e.fields))
	for i, f := range e.fields {
		cell, err := f.value(v).Fit(f.to)
		if err != nil {
			return fmt.Errorf("column %s: %w", f.name, err)
		}
		if cell.Value.IsNull() && slices.Contains(e.notNull, f.name) {
			return fmt.Errorf("column %s has a null, against ASSERT NOT NULL; mend the data", f.name)
		}
		row[i] = cell.Value
	}
	return e.emit(row)
}
