package iceberg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"decant/internal/pinot"
	"decant/internal/sink/feed"
)

// batch is new files that hold some whole buckets.
type batch struct {
	files  []*dataFile
	stamps stamps
	began  time.Time
	// offered says that a commit has named the files, and may yet succeed.
	offered bool
}

// serves reports whether any of the batch's buckets is still wanted.
func (b *batch) serves(g *goal) bool {
	for label, stamp := range b.stamps {
		if g.stamps[label] == stamp {
			return true
		}
	}
	return false
}

const (
	// fullRows is when a file takes no more buckets, since a change to one of them copies the rest.
	fullRows = 500_000
	// fullBytes is when a file takes no more rows.
	fullBytes = 128 << 20
	// heldBytes bounds the rows that wait in memory, of all partitions together.
	heldBytes = 8 << 20
	// mostOpenFiles bounds the files that are written side by side.
	mostOpenFiles = 64
)

// writeBatch writes at least the first of some buckets. Those that a stream is filling get
// files apart from the others, since they will soon be written again.
func writeBatch(ctx context.Context, l *lake, s *shape, buckets []*feed.Bucket) (written *batch, err error) {
	columns, err := arrowSchema(s.schema)
	if err != nil {
		return nil, err
	}
	f := &fanOut{lake: l, shape: s, columns: columns, partitions: map[string]*partition{}}
	l.files.takeCreated()
	defer func() {
		if err != nil {
			f.abandon()
			l.files.discard(l.files.takeCreated())
		}
	}()
	written = &batch{stamps: stamps{}}
	for _, b := range buckets {
		if f.rows >= fullRows || b.Streaming != buckets[0].Streaming {
			break
		}
		f.run = run{Label: b.Label, Stamp: s.stampOf(b), From: b.Provenance()}
		if err := b.Read(ctx, f.add); err != nil {
			return nil, b.Blame(err)
		}
		written.stamps[b.Label] = f.run.Stamp
	}
	written.files, err = f.finish()
	return written, err
}

// fanOut sorts rows into a file for each partition.
type fanOut struct {
	lake    *lake
	shape   *shape
	columns *arrow.Schema
	run     run // of the bucket that is being read, without its Rows

	partitions map[string]*partition
	key        []byte
	rows       int64
	held       int // bytes, in all partitions
	open       int // drafts
	finished   []*dataFile
}

// partition is the rows of one partition that are not in a finished file.
type partition struct {
	key     string
	runs    []run
	waiting *array.RecordBuilder
	held    int
	draft   *draft // nil until some rows have been written
}

func (f *fanOut) add(row []pinot.Value) error {
	f.key = f.shape.appendPartition(f.key[:0], row)
	p := f.partitions[string(f.key)]
	if p == nil {
		p = &partition{key: string(f.key), waiting: array.NewRecordBuilder(memory.DefaultAllocator, f.columns)}
		f.partitions[p.key] = p
	}
	size, err := appendRow(p.waiting, f.shape.columns, row)
	if err != nil {
		return err
	}
	if len(p.runs) == 0 || p.runs[len(p.runs)-1].Label != f.run.Label {
		p.runs = append(p.runs, f.run)
	}
	p.runs[len(p.runs)-1].Rows++
	p.held += size
	f.held += size
	f.rows++
	if f.held < heldBytes {
		return nil
	}
	return f.makeRoom()
}

// makeRoom writes the partitions with the most waiting rows, until half of the room is free.
func (f *fanOut) makeRoom() error {
	fullest := slices.SortedFunc(maps.Values(f.partitions), func(a, b *partition) int { return cmp.Compare(b.held, a.held) })
	for _, p := range fullest {
		if f.held <= heldBytes/2 {
			break
		}
		err := f.flush(p)
		if err == nil && (p.draft.size >= fullBytes || f.open > mostOpenFiles) {
			err = f.seal(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// flush writes a partition's waiting rows as one row group.
func (f *fanOut) flush(p *partition) error {
	if p.held == 0 {
		return nil
	}
	if p.draft == nil {
		draft, err := f.lake.newDraft(f.shape.schema, f.shape.spec, contents{Schema: f.shape.text, Partition: p.key})
		if err != nil {
			return err
		}
		p.draft = draft
		f.open++
	}
	f.held -= p.held
	p.held = 0
	rows := p.waiting.NewRecordBatch()
	defer rows.Release()
	return p.draft.writer.Write(rows)
}

// seal finishes a partition's file.
func (f *fanOut) seal(p *partition) error {
	if err := f.flush(p); err != nil {
		return err
	}
	delete(f.partitions, p.key)
	f.open--
	p.draft.Runs = p.runs
	file, err := p.draft.finish()
	f.finished = append(f.finished, file)
	return err
}

func (f *fanOut) finish() ([]*dataFile, error) {
	for _, p := range f.partitions {
		if err := f.seal(p); err != nil {
			return nil, err
		}
	}
	return f.finished, nil
}

func (f *fanOut) abandon() {
	for _, p := range f.partitions {
		if p.draft != nil {
			p.draft.close()
		}
	}
}
