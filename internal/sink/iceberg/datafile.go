package iceberg

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"unique"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"decant/internal/sink/feed"
)

// dataFile is a Parquet file of the table. It is not changed once it has been read or written.
type dataFile struct {
	entry ice.DataFile
	contents
}

// contentsKey is where a file's footer has its contents, as JSON.
const contentsKey = "decant.contents"

// contents says what a file's rows are.
type contents struct {
	// Schema is the file's columns in Iceberg's JSON, and Partition is equal in the files of one partition.
	Schema    string `json:"schema"`
	Partition string `json:"partition"`
	// Runs account for all the rows, in their order.
	Runs []run `json:"runs"`
}

// run is the rows that a file has of one bucket. The bucket may have runs in other files too.
type run struct {
	Label feed.Label      `json:"bucket"`
	Stamp feed.Mark       `json:"stamp"`
	From  feed.Provenance `json:"from"`
	// Final says that Pinot's retention has dropped rows of the bucket.
	Final bool  `json:"final,omitempty"`
	Rows  int64 `json:"rows"`
}

func rowsOf(runs []run) (rows int64) {
	for _, r := range runs {
		rows += r.Rows
	}
	return rows
}

func pathsOf(files []*dataFile) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.entry.FilePath()
	}
	return paths
}

func (f *dataFile) open(from *files) (*file.Reader, error) {
	in, err := from.Open(f.entry.FilePath())
	if err != nil {
		return nil, err
	}
	reader, err := file.NewParquetReader(in)
	if err != nil {
		_ = in.Close()
		return nil, fmt.Errorf("read %s: %w", f.entry.FilePath(), err)
	}
	return reader, nil
}

func (f *dataFile) readContents(from *files) error {
	reader, err := f.open(from)
	if err != nil {
		return err
	}
	defer reader.Close()
	text := reader.MetaData().KeyValueMetadata().FindValue(contentsKey)
	if text == nil || json.Unmarshal([]byte(*text), &f.contents) != nil || rowsOf(f.Runs) != f.entry.Count() {
		return fmt.Errorf("no sink wrote %s; give the sink a table of its own", f.entry.FilePath())
	}
	f.Schema = unique.Make(f.Schema).Value() // Most files have the same one.
	return nil
}

// draft is a data file that is being written.
type draft struct {
	contents
	path   string
	schema *ice.Schema
	spec   ice.PartitionSpec

	out    io.Closer
	buffer *bufio.Writer
	size   byteCount
	writer *pqarrow.FileWriter
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// arrowSchema has the ids by which readers match a file's columns with the table's.
func arrowSchema(schema *ice.Schema) (*arrow.Schema, error) {
	return table.SchemaToArrowSchemaWithOptions(schema, table.ArrowSchemaOptions{IncludeFieldIDs: true})
}

// newDraft starts a file. Unless it is finished, it must be closed.
func (l *lake) newDraft(schema *ice.Schema, spec ice.PartitionSpec, about contents) (*draft, error) {
	columns, err := arrowSchema(schema)
	if err != nil {
		return nil, err
	}
	d := &draft{contents: about, path: l.newDataPath(), schema: schema, spec: spec}
	out, err := l.files.Create(d.path)
	if err != nil {
		return nil, err
	}
	d.out = out
	d.buffer = bufio.NewWriterSize(io.MultiWriter(out, &d.size), 64<<10)
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryPageSizeLimit(256<<10))
	d.writer, err = pqarrow.NewFileWriter(columns, d.buffer, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) close() { _ = d.out.Close() }

// finish stores the file, whose Runs must be complete.
func (d *draft) finish() (*dataFile, error) {
	defer d.close()
	text, _ := json.Marshal(d.contents) // It holds nothing that fails.
	if err := d.writer.AppendKeyValueMetadata(contentsKey, string(text)); err != nil {
		return nil, err
	}
	for _, step := range []func() error{d.writer.Close, d.buffer.Flush, d.out.Close} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	footer, err := d.writer.FileMetadata()
	if err != nil {
		return nil, err
	}
	if footer.GetNumRows() != rowsOf(d.Runs) {
		return nil, fmt.Errorf("%s has %d rows, and should have %d", d.path, footer.GetNumRows(), rowsOf(d.Runs))
	}
	entry, err := table.DataFileFromMetadata(table.DataFileArgs{
		Schema: d.schema, Spec: d.spec, Format: ice.ParquetFile, Content: ice.EntryContentData,
		Metadata: footer, FilePath: d.path, FileSize: int64(d.size),
	})
	return &dataFile{entry: entry, contents: d.contents}, err
}
