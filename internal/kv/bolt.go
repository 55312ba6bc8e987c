package kv

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// boltStore keeps every key in one bbolt bucket. A record is the version, taken
// from the bucket's sequence, followed by the value.
type boltStore struct {
	db *bbolt.DB
}

const versionBytes = 8

var boltBucket = []byte("keys")

// OpenBolt opens the store in the file at path, making the file and its folder
// if need be. It fails at once if the file is open elsewhere.
func OpenBolt(path string) (Store, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	// With no timeout at all, bbolt would wait for the lock for ever.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another process: stop it, choose another --data-dir, "+
			"or use --zk to run several instances", path)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists(boltBucket)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &boltStore{db}, nil
}

func (s *boltStore) Get(ctx context.Context, key string) (Entry, error) {
	if err := errors.Join(ctx.Err(), validateKey(key)); err != nil {
		return Entry{}, err
	}
	var entry Entry
	err := s.db.View(func(tx *bbolt.Tx) error {
		entry = boltEntry(key, tx.Bucket(boltBucket).Get([]byte(key)))
		return nil
	})
	return entry, err
}

func (s *boltStore) List(ctx context.Context, dir string) ([]Entry, error) {
	prefix, err := childPrefix(dir)
	if err := errors.Join(ctx.Err(), err); err != nil {
		return nil, err
	}
	var entries []Entry
	err = s.db.View(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(boltBucket).Cursor()
		key, record := cursor.Seek([]byte(prefix))
		for key != nil && bytes.HasPrefix(key, []byte(prefix)) {
			if child, _, deeper := bytes.Cut(key[len(prefix):], []byte("/")); deeper {
				// '0' follows '/', so this skips all that is under the child.
				key, record = cursor.Seek([]byte(prefix + string(child) + "0"))
				continue
			}
			entries = append(entries, boltEntry(string(key), record))
			key, record = cursor.Next()
		}
		return nil
	})
	return entries, err
}

func (s *boltStore) Commit(ctx context.Context, writes ...Write) ([]Version, error) {
	if err := errors.Join(ctx.Err(), validateWrites(writes)); err != nil {
		return nil, err
	}
	versions := make([]Version, len(writes))
	err := s.db.Update(func(tx *bbolt.Tx) (err error) {
		for i, w := range writes {
			if versions[i], err = boltApply(tx.Bucket(boltBucket), w); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return versions, nil
}

func (s *boltStore) Close() error { return s.db.Close() }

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
