package iceberg

import (
	"context"
	"fmt"
	"strings"

	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"decant/catalog"
)

// home is where a table's current metadata is recorded: a folder, or a REST catalog.
type home interface {
	// load gives the library's ErrNoSuchTable or ErrNoSuchNamespace if there is no table.
	load(ctx context.Context) (loaded, error)
	create(ctx context.Context, schema *ice.Schema, spec *ice.PartitionSpec, properties ice.Properties) (loaded, error)
	// commit gives table.ErrCommitFailed if it is certain that nothing was committed.
	commit(ctx context.Context, requirements []table.Requirement, updates []table.Update) (loaded, error)
	close()
}

// loaded is one version of a table's metadata.
type loaded struct {
	metadata table.Metadata
	location string
}

// lake is a table during one round. The library reaches its files only through files, and
// so never picks a store or credentials by itself.
type lake struct {
	table *table.Table
	files *files
	home  home
}

func (w *Writer) open(ctx context.Context, found loaded, place store) *lake {
	l := &lake{home: w.home, files: &files{ctx: ctx, location: strings.TrimSuffix(found.metadata.Location(), "/"), store: place}}
	l.table = l.tableOf(found)
	return l
}

func (l *lake) tableOf(found loaded) *table.Table {
	reach := func(context.Context) (iceio.IO, error) { return l.files, nil }
	return table.New(table.Identifier{"sink"}, found.metadata, found.location, reach, l)
}

// LoadTable and CommitTable make the lake the library's catalog for its one table.
func (l *lake) LoadTable(ctx context.Context, _ table.Identifier) (*table.Table, error) {
	found, err := l.home.load(ctx)
	if err != nil {
		return nil, err
	}
	return l.tableOf(found), nil
}

func (l *lake) CommitTable(ctx context.Context, _ table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	next, err := l.home.commit(ctx, requirements, updates)
	return next.metadata, next.location, err
}

// version differs after any commit. The location alone would not, if the table were deleted and made again.
func (l *lake) version() string {
	return fmt.Sprint(l.table.Metadata().TableUUID(), " ", l.table.MetadataLocation())
}

// dataPrefix starts the name of each data file that a sink writes for this table.
func (l *lake) dataPrefix() string {
	return fmt.Sprintf("data/decant-%.8s-", l.table.Metadata().TableUUID())
}

func (l *lake) newDataPath() string {
	return l.files.location + "/" + l.dataPrefix() + string(catalog.NewID()+catalog.NewID()) + ".parquet"
}

// dataFiles lists the current snapshot's files. It reads the footers of those that are not known by their paths.
func (l *lake) dataFiles(known map[string]*dataFile) ([]*dataFile, error) {
	head := l.table.CurrentSnapshot()
	if head == nil {
		return nil, nil
	}
	manifests, err := head.Manifests(l.files)
	if err != nil {
		return nil, err
	}
	var all []*dataFile
	for _, manifest := range manifests {
		for entry, err := range manifest.Entries(l.files, true) {
			if err != nil {
				return nil, err
			}
			all = append(all, &dataFile{entry: entry.DataFile()})
		}
	}
	var reading errgroup.Group
	reading.SetLimit(8)
	for _, file := range all {
		same := known[file.entry.FilePath()]
		if same != nil {
			file.contents = same.contents
			continue
		}
		reading.Go(func() error { return file.readContents(l.files) })
	}
	return all, reading.Wait()
}
