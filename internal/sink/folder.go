package sink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// folder is a folder of Parquet files as a target, partitioned as Hive does it. Each
// file records its bucket's stamp.
type folder struct {
	// below is the sink's path inside the folder that the operator allowed.
	allowed, below string
	view           pinot.TableName

	root  *os.Root // as of the last look at it; nothing outside it can be reached
	files map[timerange.Instant]file
}

type file struct {
	fs.FileInfo
	mark    mark
	from    provenance
	damaged bool
	// final says that the partition has a finalMarker.
	final bool
}

const (
	partitionPrefix = bucketColumn + "="
	// Readers skip the files whose names start with a dot.
	draftPrefix = ".decant-"
	// finalMarker is an empty file in each partition that retention has made final.
	finalMarker = ".decant-final"
)

func partitionOf(start timerange.Instant) string { return partitionPrefix + bucketLabel(start) }
func fileOf(start timerange.Instant) string      { return filepath.Join(partitionOf(start), "data.parquet") }
func markerOf(start timerange.Instant) string    { return filepath.Join(partitionOf(start), finalMarker) }

func (f *folder) close() {
	if f.root != nil {
		_ = f.root.Close()
		f.root = nil
	}
}

// reopen finds the folder by its name, since it may have been moved or deleted.
func (f *folder) reopen() error {
	f.close()
	allowed, err := os.OpenRoot(f.allowed)
	if err != nil {
		return err
	}
	defer allowed.Close()
	if err := allowed.MkdirAll(f.below, 0o755); err != nil {
		return err
	}
	f.root, err = allowed.OpenRoot(f.below)
	return err
}

func (f *folder) holdings(context.Context) (map[timerange.Instant]mark, error) {
	marks, err := f.scan()
	if err != nil {
		return nil, fmt.Errorf("folder %s: %w", filepath.Join(f.allowed, f.below), err)
	}
	return marks, nil
}

func (f *folder) scan() (map[timerange.Instant]mark, error) {
	if err := f.reopen(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(f.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	marks := map[timerange.Instant]mark{}
	files := map[timerange.Instant]file{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), draftPrefix) {
			_ = f.root.Remove(entry.Name()) // a crash left it, and it does no harm
		}
		label, partition := strings.CutPrefix(entry.Name(), partitionPrefix)
		start, ok := parseBucketLabel(label)
		if partition && ok {
			files[start], err = f.inspect(start)
			if err != nil {
				return nil, err
			}
			marks[start] = files[start].mark
		}
	}
	f.files = files
	return marks, nil
}

// inspect reads a file's metadata, unless it is the file that holdings last saw.
func (f *folder) inspect(start timerange.Instant) (file, error) {
	info, err := f.root.Stat(fileOf(start))
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, nil
	} else if err != nil {
		return file{}, err
	}
	known := f.files[start]
	if known.FileInfo != nil && os.SameFile(known.FileInfo, info) && known.Size() == info.Size() && known.ModTime().Equal(info.ModTime()) {
		return known, nil
	}
	in, err := f.root.Open(fileOf(start))
	if err != nil {
		return file{}, err
	}
	defer in.Close()
	view, stamp, from := readMetadata(in, info.Size())
	if view != "" && view.Fold() != f.view.Fold() {
		return file{}, fmt.Errorf("%s is not from view %s; give the sink a folder of its own", fileOf(start), f.view)
	}
	_, err = f.root.Stat(markerOf(start))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return file{}, err
	}
	return file{FileInfo: info, mark: hashOf([]byte(stamp)), from: from, damaged: view == "", final: err == nil}, nil
}

func (f *folder) markFinal(start timerange.Instant) error {
	if err := f.root.WriteFile(markerOf(start), nil, 0o644); err != nil {
		return err
	}
	held := f.files[start]
	held.final = true
	f.files[start] = held
	return nil
}

func (f *folder) removeIfThere(name string) error {
	err := f.root.Remove(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// write replaces a bucket's file in one step, once the new one is on the disk.
func (f *folder) write(ctx context.Context, b *bucket) (mark, error) {
	written := hashOf([]byte(b.stamp))
	if f.files[b.start].mark == written {
		return written, nil
	}
	draft := draftPrefix + string(catalog.NewID())
	out, err := f.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.root.Remove(draft) }() // unless it has been renamed
	if err := errors.Join(writeParquet(ctx, out, b, f.view), out.Sync(), out.Close()); err != nil {
		return 0, err
	}
	if err := f.root.MkdirAll(partitionOf(b.start), 0o755); err != nil {
		return 0, err
	}
	if err := f.removeIfThere(markerOf(b.start)); err != nil {
		return 0, err
	}
	return written, f.root.Rename(draft, fileOf(b.start))
}

func (f *folder) remove(_ context.Context, start timerange.Instant) error {
	if err := errors.Join(f.removeIfThere(fileOf(start)), f.removeIfThere(markerOf(start))); err != nil {
		return err
	}
	_ = f.root.Remove(partitionOf(start)) // it stays if it holds someone else's files
	return nil
}
