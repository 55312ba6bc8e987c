package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// selection is the runs of a file that the table is to keep.
type selection struct {
	file      *dataFile
	committed bool
	// keep has an element for each of the file's Runs, and kept are those runs as they are to be recorded.
	keep []bool
	kept []run
}

// choose finds the wanted runs of a file.
func (g *goal) choose(file *dataFile, committed bool) selection {
	s := selection{file: file, committed: committed}
	for _, r := range file.Runs {
		wanted := g.stamps[r.Label] == r.Stamp || committed && g.spared(r.Label)
		s.keep = append(s.keep, wanted)
		if wanted {
			r.Final = r.Final || g.final[r.Label]
			s.kept = append(s.kept, r)
		}
	}
	return s
}

// intact reports whether the file can stay as it is.
func (s selection) intact() bool { return slices.Equal(s.kept, s.file.Runs) }

const (
	// A file is small while it is below both of these.
	smallRows  = fullRows / 4
	smallBytes = fullBytes / 8
	// mostSmallFiles is how many small files a partition may have before they are joined.
	mostSmallFiles = 4
)

// packs divides the selections that keep any rows into those that go into one file each. The
// small files of a partition are joined, but for those that a stream is filling.
func (g *goal) packs(selections []selection) (packs [][]selection) {
	type family struct {
		spec              int32
		schema, partition string
	}
	small := map[family][]selection{}
	for _, s := range selections {
		streaming := slices.ContainsFunc(s.kept, func(r run) bool { return g.streaming[r.Label] })
		switch {
		case len(s.kept) == 0:
		case streaming || rowsOf(s.kept) >= smallRows || s.file.entry.FileSizeBytes() >= smallBytes:
			packs = append(packs, []selection{s})
		default:
			kin := family{s.file.entry.SpecID(), s.file.Schema, s.file.Partition}
			small[kin] = append(small[kin], s)
		}
	}
	for _, kin := range small {
		if len(kin) > mostSmallFiles {
			packs = append(packs, fill(kin)...)
		} else {
			packs = slices.AppendSeq(packs, slices.Chunk(kin, 1))
		}
	}
	return packs
}

// fill divides small files into packs that are about full.
func fill(small []selection) (packs [][]selection) {
	var rows, size int64
	first := 0
	for i, s := range small {
		rows += rowsOf(s.kept)
		size += s.file.entry.FileSizeBytes()
		if rows >= fullRows || size >= fullBytes || i == len(small)-1 {
			packs = append(packs, small[first:i+1])
			first = i + 1
			rows = 0
			size = 0
		}
	}
	return packs
}

// repack copies the kept runs of some files, which have one schema and one partition, into a new
// file. It asks Pinot nothing, since some of the rows may have left it.
func (l *lake) repack(ctx context.Context, metadata table.Metadata, pack []selection) (*dataFile, error) {
	first := pack[0].file
	schema := new(ice.Schema)
	if err := json.Unmarshal([]byte(first.Schema), schema); err != nil {
		return nil, fmt.Errorf("read the columns of %s: %w", first.entry.FilePath(), err)
	}
	columns, err := arrowSchema(schema)
	if err != nil {
		return nil, err
	}
	spec := metadata.PartitionSpecByID(int(first.entry.SpecID()))
	if spec == nil {
		return nil, fmt.Errorf("the table lacks the partitions of %s", first.entry.FilePath())
	}
	out, err := l.newDraft(schema, *spec, contents{Schema: first.Schema, Partition: first.Partition})
	if err != nil {
		return nil, err
	}
	defer out.close()
	c := &copier{to: out, columns: columns}
	for _, s := range pack {
		if err := c.copyKept(ctx, l.files, s); err != nil {
			return nil, fmt.Errorf("copy %s: %w", s.file.entry.FilePath(), err)
		}
		out.Runs = append(out.Runs, s.kept...)
	}
	return out.finish()
}

// copier gathers the rows of other files into row groups of a useful size.
type copier struct {
	to      *draft
	columns *arrow.Schema
}

func (c *copier) copyKept(ctx context.Context, from *files, s selection) error {
	in, err := s.file.open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	reader, err := pqarrow.NewFileReader(in, pqarrow.ArrowReadProperties{BatchSize: 8192}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	records, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer records.Release()
	var position int64 // of the record's first row in the file
	for ctx.Err() == nil && records.Next() {
		record := records.RecordBatch()
		start := -position // of the run's first row in the record
		for i, r := range s.file.Runs {
			if s.keep[i] {
				if err := c.write(record, max(start, 0), min(start+r.Rows, record.NumRows())); err != nil {
					return err
				}
			}
			start += r.Rows
		}
		position += record.NumRows()
	}
	return cmp.Or(ctx.Err(), records.Err())
}

// write adds a range of a record's rows, which may be empty.
func (c *copier) write(record arrow.RecordBatch, first, end int64) error {
	const groupRows = 128 << 10
	if first >= end {
		return nil
	}
	writer := c.to.writer
	held, _ := writer.RowGroupNumRows() // There is none before the first write.
	if held >= groupRows || writer.RowGroupTotalBytesWritten() >= heldBytes {
		if err := writer.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	// The reader describes a column in its own words, which the writer would take for another type.
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		data := column.Data()
		retyped := array.NewData(c.columns.Field(i).Type, data.Len(), data.Buffers(), data.Children(), data.NullN(), data.Offset())
		columns[i] = array.MakeFromData(retyped)
	}
	return writer.WriteBuffered(array.NewRecordBatch(c.columns, columns, record.NumRows()).NewSlice(first, end))
}
