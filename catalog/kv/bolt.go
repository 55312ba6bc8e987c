package kv

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// boltStore keeps every key in one bbolt bucket. A record is the version, taken
// from the bucket's sequence, followed by the value.
type boltStore struct {
	db *bbolt.DB
	// unwritable says why the file is open only for reading, if it is.
	unwritable error

	mu     sync.Mutex
	damage error // once set, bbolt's own locks may be held for good
}

const versionBytes = 8

var boltBucket = []byte("keys")

var errInUse = errors.New("is in use by another process")

// OpenBolt opens the store in the file at path, making the file and its folder
// if need be. It fails at once if the file is open elsewhere, or damaged. A file that
// may only be read opens, and its commits fail.
func OpenBolt(path string) (Store, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := checkBoltFile(path); err != nil {
		return nil, err
	}
	s := &boltStore{}
	var err error
	s.db, err = openBoltFile(path, false)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		s.unwritable = fmt.Errorf("the catalog can only be read (%w); mend that, and start Decant again", err)
		readable, readErr := openBoltFile(path, true)
		if readErr == nil {
			s.db = readable
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func openBoltFile(path string, readOnly bool) (*bbolt.DB, error) {
	// With no timeout at all, bbolt would wait for the lock for ever.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Millisecond, ReadOnly: readOnly})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s %w: stop that Decant first; to serve beside it, choose another --data-dir, or use --zk", path, errInUse)
	}
	return db, err
}

// guarded runs one use of the file, which may have been damaged since it was opened.
func (s *boltStore) guarded(use func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.damage != nil {
		return s.damage
	}
	err := survive(s.db.Path(), use)
	if errors.Is(err, ErrDamaged) {
		s.damage = err
	}
	return err
}

// read lends f the bucket, unless nothing was ever written.
func (s *boltStore) read(f func(*bbolt.Bucket)) error {
	return s.guarded(func() error {
		return s.db.View(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket(boltBucket)
			if bucket != nil {
				f(bucket)
			}
			return nil
		})
	})
}

func (s *boltStore) Get(ctx context.Context, key string) (Entry, error) {
	if err := errors.Join(ctx.Err(), validateKey(key)); err != nil {
		return Entry{}, err
	}
	entry := Entry{Key: key}
	err := s.read(func(bucket *bbolt.Bucket) { entry = boltEntry(key, bucket.Get([]byte(key))) })
	return entry, err
}

func (s *boltStore) List(ctx context.Context, dir string) ([]Entry, error) {
	prefix, err := childPrefix(dir)
	if err := errors.Join(ctx.Err(), err); err != nil {
		return nil, err
	}
	var entries []Entry
	err = s.read(func(bucket *bbolt.Bucket) {
		cursor := bucket.Cursor()
		key, record := cursor.Seek([]byte(prefix))
		for key != nil && bytes.HasPrefix(key, []byte(prefix)) {
			child, _, deeper := bytes.Cut(key[len(prefix):], []byte("/"))
			if deeper {
				// '0' follows '/', so this skips all that is under the child.
				key, record = cursor.Seek([]byte(prefix + string(child) + "0"))
				continue
			}
			entries = append(entries, boltEntry(string(key), record))
			key, record = cursor.Next()
		}
	})
	return entries, err
}

func (s *boltStore) Commit(ctx context.Context, writes ...Write) ([]Version, error) {
	if err := errors.Join(ctx.Err(), validateWrites(writes), s.unwritable); err != nil {
		return nil, err
	}
	versions := make([]Version, len(writes))
	apply := func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(boltBucket)
		for i := 0; err == nil && i < len(writes); i++ {
			versions[i], err = boltApply(bucket, writes[i])
		}
		return err
	}
	err := s.guarded(func() error { return s.db.Update(apply) })
	if err != nil {
		return nil, err
	}
	return versions, nil
}

func (s *boltStore) Close() error { return s.guarded(s.db.Close) }

func boltApply(bucket *bbolt.Bucket, w Write) (Version, error) {
	current := boltVersion(bucket.Get([]byte(w.Key)))
	if err := w.checkExpect(current); err != nil {
		return Absent, err
	}
	switch w.Op {
	case Put:
		return boltPut(bucket, w)
	case Delete:
		return Absent, bucket.Delete([]byte(w.Key))
	default:
		return current, nil
	}
}

func boltPut(bucket *bbolt.Bucket, w Write) (Version, error) {
	if boltNested(bucket, w.Key) {
		return Absent, fmt.Errorf("put %s: %w", w.Key, errNested)
	}
	version, err := bucket.NextSequence()
	if err != nil {
		return Absent, err
	}
	record := append(binary.BigEndian.AppendUint64(nil, version), w.Value...)
	return Version(version), bucket.Put([]byte(w.Key), record)
}

// boltNested reports whether there is a value above key or below it.
func boltNested(bucket *bbolt.Bucket, key string) bool {
	for dir := range ancestors(key) {
		if bucket.Get([]byte(dir)) != nil {
			return true
		}
	}
	prefix := []byte(key + "/")
	next, _ := bucket.Cursor().Seek(prefix)
	return bytes.HasPrefix(next, prefix)
}

func boltVersion(record []byte) Version {
	if record == nil {
		return Absent
	}
	return Version(binary.BigEndian.Uint64(record))
}

// boltEntry copies the value, since a record lives only as long as its transaction.
func boltEntry(key string, record []byte) Entry {
	if record == nil {
		return Entry{Key: key}
	}
	return Entry{Key: key, Value: bytes.Clone(record[versionBytes:]), Version: boltVersion(record)}
}
