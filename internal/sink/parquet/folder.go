// Package parquet keeps a folder of Parquet files equal to a view or a table, with one file for each bucket.
package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sink/allow"
	"decant/internal/sink/feed"
)

// folder is a folder of Parquet files as a target, partitioned as Hive does it. Each
// file records its bucket's stamp.
type folder struct {
	allowed allow.Folders
	path    string
	view    pinot.TableName

	root  *os.Root // as of the last look at it; nothing outside it can be reached
	files map[feed.Label]file
}

// Open gives a folder as the target for a view or a table.
func Open(allowed allow.Folders, path string, view pinot.TableName) feed.Target {
	return &folder{allowed: allowed, path: path, view: view}
}

type file struct {
	fs.FileInfo
	mark    feed.Mark
	from    feed.Provenance
	damaged bool
	// final says that the partition has a finalMarker.
	final bool
}

const (
	partitionPrefix = feed.BucketColumn + "="
	// Readers skip the files whose names start with a dot.
	draftPrefix = ".decant-"
	// finalMarker is an empty file in each partition that retention has made final.
	finalMarker = ".decant-final"
)

func partitionOf(label feed.Label) string { return partitionPrefix + string(label) }
func fileOf(label feed.Label) string      { return filepath.Join(partitionOf(label), "data.parquet") }
func markerOf(label feed.Label) string    { return filepath.Join(partitionOf(label), finalMarker) }

func (f *folder) Close() {
	if f.root != nil {
		_ = f.root.Close()
		f.root = nil
	}
}

// reopen finds the folder by its name, since it may have been moved or deleted.
func (f *folder) reopen() (err error) {
	f.Close()
	f.root, err = f.allowed.Open(f.path)
	return err
}

func (f *folder) Holdings(context.Context) (map[feed.Label]feed.Mark, error) {
	marks, err := f.scan()
	if err != nil {
		return nil, fmt.Errorf("folder %s: %w", f.path, err)
	}
	return marks, nil
}

func (f *folder) scan() (map[feed.Label]feed.Mark, error) {
	if err := f.reopen(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(f.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	marks := map[feed.Label]feed.Mark{}
	files := map[feed.Label]file{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), draftPrefix) {
			_ = f.root.Remove(entry.Name()) // a crash left it, and it does no harm
		}
		name, partition := strings.CutPrefix(entry.Name(), partitionPrefix)
		label := feed.Label(name)
		if partition && label.Valid() {
			files[label], err = f.inspect(label)
			if err != nil {
				return nil, err
			}
			marks[label] = files[label].mark
		}
	}
	f.files = files
	return marks, nil
}

// inspect reads a file's metadata, unless it is the file that Holdings last saw.
func (f *folder) inspect(label feed.Label) (file, error) {
	info, err := f.root.Stat(fileOf(label))
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, nil
	} else if err != nil {
		return file{}, err
	}
	known := f.files[label]
	if known.FileInfo != nil && os.SameFile(known.FileInfo, info) && known.Size() == info.Size() && known.ModTime().Equal(info.ModTime()) {
		return known, nil
	}
	in, err := f.root.Open(fileOf(label))
	if err != nil {
		return file{}, err
	}
	defer in.Close()
	view, stamp, from := readMetadata(in, info.Size())
	if view != "" && view.Fold() != f.view.Fold() {
		return file{}, fmt.Errorf("%s is not from %s; give the sink a folder of its own", fileOf(label), f.view)
	}
	_, err = f.root.Stat(markerOf(label))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return file{}, err
	}
	return file{FileInfo: info, mark: feed.MarkOf([]byte(stamp)), from: from, damaged: view == "", final: err == nil}, nil
}

// Final records each new verdict in the folder.
func (f *folder) Final(list *feed.Listing, now time.Time) ([]feed.Copy, error) {
	listed := list.ByLabel()
	var copies []feed.Copy
	for label, held := range f.files {
		b := listed[label]
		if held.FileInfo == nil || b != nil && (held.damaged || held.mark == feed.MarkOf([]byte(b.Stamp))) {
			continue
		}
		differing := feed.Copy{Label: label, From: held.from, Final: held.final}
		final, err := list.Origin.IsFinal(differing, b, now)
		if err == nil && final && !held.final {
			err = f.markFinal(label)
		}
		if err != nil {
			return nil, err
		}
		if final {
			copies = append(copies, differing)
		}
	}
	return copies, nil
}

func (f *folder) markFinal(label feed.Label) error {
	if err := f.root.WriteFile(markerOf(label), nil, 0o644); err != nil {
		return err
	}
	held := f.files[label]
	held.final = true
	f.files[label] = held
	return nil
}

func (f *folder) removeIfThere(name string) error {
	err := f.root.Remove(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Write replaces a bucket's file in one step, once the new one is on the disk.
func (f *folder) Write(ctx context.Context, b *feed.Bucket) (feed.Mark, error) {
	written := feed.MarkOf([]byte(b.Stamp))
	if f.files[b.Label].mark == written {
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
	if err := f.root.MkdirAll(partitionOf(b.Label), 0o755); err != nil {
		return 0, err
	}
	if err := f.removeIfThere(markerOf(b.Label)); err != nil {
		return 0, err
	}
	return written, f.root.Rename(draft, fileOf(b.Label))
}

func (f *folder) Remove(_ context.Context, label feed.Label) error {
	if err := errors.Join(f.removeIfThere(fileOf(label)), f.removeIfThere(markerOf(label))); err != nil {
		return err
	}
	_ = f.root.Remove(partitionOf(label)) // it stays if it holds someone else's files
	return nil
}
