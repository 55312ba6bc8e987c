// Package kv is the small versioned key-value store under the catalog. It has
// two implementations that behave alike: a bbolt file for one instance, and
// ZooKeeper for several.
//
// A key is a slash-separated path of non-empty segments, such as
// "views/db.name". A segment may be any text. A key never both holds a value
// and has children.
package kv

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Version identifies one write of a key. A store never uses a version twice
// for a key, even if the key is deleted and created again.
type Version int64

const (
	// Absent is the version of a key that holds no value.
	Absent Version = 0
	// Any is the expectation that always holds.
	Any Version = -1
)

// Entry is a key with its value.
type Entry struct {
	Key     string
	Value   []byte
	Version Version
}

// Op is what a Write does to its key.
type Op int

const (
	// Put sets the key's value.
	Put Op = iota
	// Delete removes the key's value, if it has one.
	Delete
	// Check changes nothing, and only makes the commit depend on the key.
	Check
)

// Write is one step of a commit. Whatever the Op, the key must be at version
// Expect, so the zero Expect demands that the key does not exist.
type Write struct {
	Key    string
	Value  []byte
	Expect Version
	Op     Op
}

// ErrConflict means that an Expect did not hold, and nothing was written.
var ErrConflict = errors.New("changed by someone else")

// ErrDamaged means that what was stored cannot be read back.
var ErrDamaged = errors.New("damaged")

// Store is safe for concurrent use. A read sees every commit that returned
// before the read began, in any process.
type Store interface {
	// Get returns the key's entry. Its Version is Absent if there is none.
	Get(ctx context.Context, key string) (Entry, error)

	// List returns the direct children of dir that hold a value, in key
	// order. The top level is "". It is not a snapshot: each value is whole,
	// but a commit made during the call may show in only some of its keys.
	List(ctx context.Context, dir string) ([]Entry, error)

	// Commit applies all the writes or none, and returns each key's version
	// afterwards. It takes one write per key, and a few thousand at most.
	// After an error other than ErrConflict, it may still have been applied.
	Commit(ctx context.Context, writes ...Write) ([]Version, error)

	Close() error
}

const maxKeyBytes = 1024

var errNested = errors.New("a key cannot both hold a value and have children")

func validateKey(key string) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("key %.40q... is longer than %d bytes", key, maxKeyBytes)
	}
	if slices.Contains(strings.Split(key, "/"), "") {
		return fmt.Errorf("key %q has an empty segment", key)
	}
	return nil
}

func validateWrites(writes []Write) error {
	seen := make(map[string]bool, len(writes))
	for _, w := range writes {
		if err := validateKey(w.Key); err != nil {
			return err
		}
		if seen[w.Key] {
			return fmt.Errorf("key %q appears twice in one commit", w.Key)
		}
		seen[w.Key] = true
	}
	return nil
}

// childPrefix returns what the keys of dir's children start with.
func childPrefix(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	return dir + "/", validateKey(dir)
}

// ancestors yields "a/b" and then "a" for the key "a/b/c".
func ancestors(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := parent(key); dir != "" && yield(dir); {
			dir = parent(dir)
		}
	}
}

// parent returns "" for a key at the top level.
func parent(key string) string {
	return key[:max(strings.LastIndexByte(key, '/'), 0)]
}

func (w Write) checkExpect(current Version) error {
	if w.Expect != Any && w.Expect != current {
		return fmt.Errorf("%s: %w", w.Key, ErrConflict)
	}
	return nil
}
