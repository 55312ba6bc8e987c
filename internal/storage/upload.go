package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/storage/segment"
	"decant/internal/timerange"
)

// leastPacked is the number of rows from which Decant writes a segment itself. Below it, most of
// the controller's time goes into the segment and not into its rows.
const leastPacked = 2000

// upload is the rows of one segment.
type upload struct {
	view    *catalog.View
	release pinot.Release
	label   string // that the segment's name starts with
	fields  []field
	rows    []storedRow
}

// upload stores a segment, and gives its name. The controller makes those that Decant does
// not write itself, or may not upload.
func (s *Store) upload(ctx context.Context, u upload) (string, error) {
	if len(u.rows) >= leastPacked {
		name, err := s.uploadPacked(ctx, u)
		_, refused := errors.AsType[*pinot.StatusError](err)
		switch {
		case refused:
			s.log.Warn("the controller refuses a finished segment, so it gets the rows, which is slower", "view", u.view.Name, "error", err)
			u.label += "_rows" // the segment may yet appear under its own name
		case !errors.Is(err, segment.ErrUnsupported):
			return name, err
		}
	}
	return s.ingest(ctx, u.view, u.label, asJSON(u.fields, u.rows), u.release.Has(quirk.KeepsUploadsApart))
}

func (s *Store) uploadPacked(ctx context.Context, u upload) (string, error) {
	storage := &u.view.Storage
	archive, err := segment.Pack(segment.Source{
		Name: s.catalog.SegmentName(u.label), Table: storage.Table, Created: s.now(),
		Schema: &storage.Schema, NoDictionary: storage.Config.Index.NoDictionary, Rows: len(u.rows), Fill: u.fill,
	})
	if err != nil {
		return "", err
	}
	return s.send(ctx, u.view, u.label, true, func(name string) error {
		return s.client.Upload(ctx, storage.Table, name, bytes.NewReader(archive))
	})
}

// fill gives a column's values as ingestion would store them.
func (u upload) fill(column string, values []pinot.Value) {
	if column == catalog.MarkerColumn {
		for i, row := range u.rows {
			values[i] = pinot.Whole(int64(row.kind))
		}
		return
	}
	position := slices.IndexFunc(u.fields, func(f field) bool { return f.name == column })
	if position < 0 {
		return
	}
	minusZero := pinot.Real(math.Copysign(0, -1))
	altersZero := u.release.Has(quirk.AltersSpecialDoubles)
	for i, row := range u.rows {
		values[i] = row.values[position]
		if altersZero && values[i] == minusZero {
			values[i] = pinot.Real(0)
		}
	}
}

// ingest has the controller make a segment of rows in JSON.
func (s *Store) ingest(ctx context.Context, view *catalog.View, label string, rows io.Reader, parallel bool) (string, error) {
	return s.send(ctx, view, label, parallel, func(name string) error { return s.client.Ingest(ctx, view.Storage.Table, name, rows) })
}

// send records a segment, makes the call that uploads it, and gives its name. Unless parallel
// is set, no other upload to the table runs meanwhile.
func (s *Store) send(ctx context.Context, view *catalog.View, label string, parallel bool, call func(name string) error) (string, error) {
	var uploads sync.Locker = s.uploadLock(view.ID)
	if parallel {
		uploads = s.uploadLock(view.ID).RLocker()
	}
	uploads.Lock()
	defer uploads.Unlock()
	name, err := s.catalog.RecordUpload(ctx, view.ID, label, timerange.At(s.now()))
	if err != nil {
		return "", err
	}
	err = call(name)
	if pinot.HasStatus(err, http.StatusInternalServerError) {
		s.restoreSchema(ctx, view)
	}
	return name, err
}

// restoreSchema mends a table that has no schema, to which every upload fails. That happens if someone
// deletes the table and then its schema, and Decant has made the table again in between.
func (s *Store) restoreSchema(ctx context.Context, view *catalog.View) {
	table, err := s.client.Table(ctx, view.Storage.Table)
	if table == nil || !pinot.HasStatus(err, http.StatusNotFound) {
		return
	}
	if err := s.client.SetSchema(ctx, view.Storage.Table, view.Storage.Schema); err != nil {
		s.log.Warn("cannot restore the schema of the view's table", "view", view.Name, "error", err)
	}
}

// asJSON writes rows as the controller ingests them.
func asJSON(fields []field, rows []storedRow) io.Reader {
	names := make([][]byte, len(fields))
	for i, f := range fields {
		names[i], _ = json.Marshal(f.name) // a string always marshals
	}
	var out []byte
	for _, row := range rows {
		out = append(out, '{')
		for i, value := range row.values {
			if fields[i].to == pinot.Timestamp && !value.IsNull() {
				// Pinot takes a small number, such as a missing timestamp's 0, for an INT and refuses it.
				value = pinot.Text(strconv.FormatInt(value.Int(), 10))
			}
			out = append(append(out, names[i]...), ':')
			out = append(value.AppendJSON(out, fields[i].to), ',')
		}
		out = fmt.Appendf(out, `"%s":%d}`+"\n", catalog.MarkerColumn, row.kind)
	}
	return bytes.NewReader(out)
}
