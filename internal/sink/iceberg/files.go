package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	iceio "github.com/apache/iceberg-go/io"
)

// store holds one table's files. Names are relative to the table's location.
type store interface {
	open(ctx context.Context, name string) (iceio.File, error)
	// create gives a file that is durable once it has been closed.
	create(ctx context.Context, name string) (io.WriteCloser, error)
	remove(ctx context.Context, name string) error
	// list gives the time of each file whose name has a prefix, which ends within one folder.
	list(ctx context.Context, prefix string) (map[string]time.Time, error)
	close()
}

// files is a store as the library wants it, by whole paths. It reaches nothing outside the table's location.
type files struct {
	ctx      context.Context // The library's calls take none.
	location string
	store    store

	mu      sync.Mutex
	created []string
}

func (f *files) nameOf(whole string) (string, error) {
	name, inside := strings.CutPrefix(plainFileURL(whole), plainFileURL(f.location)+"/")
	if !inside || !fs.ValidPath(name) {
		return "", fmt.Errorf("%s is outside the table's location, %s", whole, f.location)
	}
	return name, nil
}

// plainFileURL gives the two spellings of a local file's URL one form.
func plainFileURL(location string) string {
	path, long := strings.CutPrefix(location, "file:///")
	if long {
		return "file:/" + path
	}
	return location
}

func (f *files) Open(whole string) (iceio.File, error) {
	name, err := f.nameOf(whole)
	if err != nil {
		return nil, err
	}
	return f.store.open(f.ctx, name)
}

// Remove takes a missing file for removed, since a catalog may delete old metadata too.
func (f *files) Remove(whole string) error {
	name, err := f.nameOf(whole)
	if err == nil {
		err = f.store.remove(f.ctx, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *files) Create(whole string) (iceio.FileWriter, error) {
	name, err := f.nameOf(whole)
	if err != nil {
		return nil, err
	}
	out, err := f.store.create(f.ctx, name)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.created = append(f.created, whole)
	return fileWriter{Writer: out, close: sync.OnceValue(out.Close)}, nil
}

func (f *files) WriteFile(whole string, content []byte) error {
	out, err := f.Create(whole)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	return errors.Join(err, out.Close())
}

// takeCreated lists the files that were created since the last call.
func (f *files) takeCreated() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	created := f.created
	f.created = nil
	return created
}

// discard deletes files that no snapshot names. Those that stay do no harm.
func (f *files) discard(paths []string) {
	for _, whole := range paths {
		_ = f.Remove(whole)
	}
}

// fileWriter may be closed twice, as the library does.
type fileWriter struct {
	io.Writer
	close func() error
}

func (w fileWriter) Close() error                           { return w.close() }
func (w fileWriter) ReadFrom(from io.Reader) (int64, error) { return io.Copy(w.Writer, from) }

// diskStore is a folder.
type diskStore struct{ root *os.Root }

func (d diskStore) close() { _ = d.root.Close() }

func (d diskStore) open(_ context.Context, name string) (iceio.File, error) { return d.root.Open(name) }

func (d diskStore) remove(_ context.Context, name string) error { return d.root.Remove(name) }

func (d diskStore) create(_ context.Context, name string) (io.WriteCloser, error) {
	if err := d.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	out, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	return fileWriter{Writer: out, close: func() error {
		defer syncFolder(d.root, path.Dir(name))
		return errors.Join(out.Sync(), out.Close())
	}}, nil
}

// syncFolder makes a folder's new names durable, on the systems that need and allow it.
func syncFolder(root *os.Root, name string) {
	folder, err := root.Open(name)
	if err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

func (d diskStore) list(_ context.Context, prefix string) (map[string]time.Time, error) {
	entries, err := fs.ReadDir(d.root.FS(), path.Dir(prefix))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	times := map[string]time.Time{}
	for _, entry := range entries {
		name := path.Join(path.Dir(prefix), entry.Name())
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(name, prefix) {
			times[name] = info.ModTime()
		}
	}
	return times, nil
}
