// Package allow holds the folders that the operator lets sinks write to, and the error for any
// place that the operator has not allowed.
package allow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrDenied marks a place that no flag allows.
var ErrDenied = errors.New("not allowed")

// Folders are absolute paths. Each allows everything below it.
type Folders []string

// Add allows a folder, which must exist.
func (f *Folders) Add(path string) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	_ = root.Close()
	path, err = filepath.Abs(path)
	*f = append(*f, path)
	return err
}

// locate splits a clean path into an allowed folder and the rest.
func (f Folders) locate(path string) (allowed, below string, err error) {
	for _, allowed := range f {
		below, err := filepath.Rel(allowed, path)
		if err == nil && filepath.IsLocal(below) {
			return allowed, below, nil
		}
	}
	return "", "", fmt.Errorf("folder %s is %w; the operator can allow it, or one above it, with --sink-folder", path, ErrDenied)
}

// Open makes a folder if it is missing, and gives a root through which nothing outside it can be reached.
func (f Folders) Open(path string) (*os.Root, error) {
	allowed, below, err := f.locate(path)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(allowed)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(below, 0o755); err != nil {
		return nil, err
	}
	return root.OpenRoot(below)
}

// Check is for an early, clear error. What keeps a sink inside is its os.Root.
func (f Folders) Check(path string) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("PATH %q must be the absolute path of a folder on Decant's machine", path)
	}
	allowed, below, err := f.locate(path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(allowed)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(below)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("cannot use %s, which must be a folder that no link leads out of %s: %w", path, allowed, err)
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", path)
	}
	return nil
}
