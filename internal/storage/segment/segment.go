// Package segment writes rows in the format of Pinot's segments. That takes a small part of
// the time in which the controller makes a segment of the same rows in JSON.
//
// It writes format v3 as Pinot 0.11 does, which every later release must read, and only
// dictionaries, forward indexes and null vectors. A server adds any other index when it loads a segment.
package segment

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	"decant/internal/pinot"
)

// ErrUnsupported says that a table has a column which only the controller can write.
var ErrUnsupported = errors.New("the segment has a column that Decant does not write itself")

// Source is the rows of a segment.
type Source struct {
	Name    string
	Table   pinot.TableName
	Created time.Time
	Schema  *pinot.Schema
	// NoDictionary is that of the table's config.
	NoDictionary []string
	Rows         int
	// Fill puts a column's value for each row into values, which are all null until then.
	Fill func(column string, values []pinot.Value)
}

// These match the texts that need no escaping in the metadata.
var (
	plainName   = regexp.MustCompile(`^\w+$`)
	plainFormat = regexp.MustCompile(`^[\w.:|/-]*$`)
)

// Pack gives a segment as the archive that the controller takes.
func Pack(source Source) ([]byte, error) {
	if !plainFormat.MatchString(source.Name+string(source.Table)) || len(source.Schema.Maps) > 0 {
		return nil, ErrUnsupported
	}
	f := &files{}
	f.describe("segment.name", source.Name)
	f.describe("segment.table.name", source.Table)
	f.describe("segment.total.docs", source.Rows)
	f.describe("segment.index.version", "v3")
	f.describe("segment.padding.character", `\u0000`)
	values := make([]pinot.Value, source.Rows)
	for _, kind := range kindsOf(source.Schema) {
		var names []string
		for _, field := range kind.fields {
			if !writable(field) {
				return nil, ErrUnsupported
			}
			clear(values)
			source.Fill(field.Name, values)
			c := column{files: f, field: field, values: values}
			if err := c.write(source.Schema, kind.name, slices.Contains(source.NoDictionary, field.Name)); err != nil {
				return nil, fmt.Errorf("column %s: %w", field.Name, err)
			}
			names = append(names, field.Name)
		}
		if len(names) > 0 {
			f.describe(kind.list, strings.Join(names, ","))
		}
	}
	return f.archive(source.Name, source.Created)
}

// kind is one of a schema's lists of columns.
type kind struct {
	name, list string // as the metadata calls one column, and all of them
	fields     []pinot.Field
}

func kindsOf(schema *pinot.Schema) []kind {
	return []kind{
		{"DIMENSION", "segment.dimension.column.names", schema.Dimensions},
		{"METRIC", "segment.metric.column.names", schema.Metrics},
		{"DATE_TIME", "segment.datetime.column.names", schema.DateTimes},
	}
}

func writable(field pinot.Field) bool {
	known := widthOf(field.Type) > 0 || field.Type == pinot.String || field.Type == pinot.Bytes
	return known && !field.MultiValue() && plainName.MatchString(field.Name) && plainFormat.MatchString(field.Format+field.Granularity)
}

// files is the files of a segment while they are written.
type files struct {
	metadata, indexMap, indexes []byte
}

func (f *files) describe(key string, value any) {
	f.metadata = fmt.Appendf(f.metadata, "%s = %v\n", key, value)
}

// addIndex appends an index, which starts with a mark that servers check.
func (f *files) addIndex(column, index string, content []byte) {
	const mark = 0xdeadbeefdeafbead
	start := len(f.indexes)
	f.indexes = binary.BigEndian.AppendUint64(f.indexes, mark)
	f.indexes = append(f.indexes, content...)
	f.indexMap = fmt.Appendf(f.indexMap, "%[1]s.%[2]s.startOffset = %[3]d\n%[1]s.%[2]s.size = %[4]d\n", column, index, start, len(f.indexes)-start)
}

func (f *files) archive(name string, created time.Time) ([]byte, error) {
	// Pinot only compares this checksum with that of another upload under the same name.
	creation := binary.BigEndian.AppendUint64(nil, uint64(crc32.ChecksumIEEE(f.indexes)))
	creation = binary.BigEndian.AppendUint64(creation, uint64(created.UnixMilli()))

	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	// A server takes the first entry for the segment's folder.
	err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
	add := func(file string, content []byte) {
		headerErr := archive.WriteHeader(&tar.Header{Name: name + "/v3/" + file, Mode: 0o644, Size: int64(len(content))})
		_, contentErr := archive.Write(content)
		err = errors.Join(err, headerErr, contentErr)
	}
	add("metadata.properties", f.metadata)
	add("creation.meta", creation)
	add("index_map", f.indexMap)
	add("columns.psf", f.indexes)
	err = errors.Join(err, archive.Close(), zipped.Close())
	return out.Bytes(), err
}
