package kv

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// survive runs f, which reads a bbolt file. bbolt trusts the file: it panics at a page
// that makes no sense, and touches memory that is not there if the file is short.
func survive(path string, f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		fault := recover()
		if fault != nil {
			err = damaged(path, fmt.Errorf("a page cannot be read (%v)", fault))
		}
	}()
	return f()
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is %w: %w", path, ErrDamaged, cause)
}

// checkBoltFile reads all of a file, if there is one, and changes nothing.
func checkBoltFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Size() == 0: // which bbolt would take for a new file
		return damaged(path, errors.New("it is empty"))
	}
	db, err := openBoltFile(path, true)
	_, system := errors.AsType[*fs.PathError](err)
	if system || errors.Is(err, errInUse) {
		return err
	}
	if err != nil {
		return damaged(path, err)
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if info.Size() < tx.Size() {
			return damaged(path, fmt.Errorf("it was cut short, to %d of at least %d bytes", info.Size(), tx.Size()))
		}
		// Check runs in a goroutine that survive does not cover, so it comes second.
		if err := survive(path, func() error { return readRecords(path, tx) }); err != nil {
			return err
		}
		var first error
		for err := range tx.Check() {
			first = cmp.Or(first, damaged(path, err))
		}
		return first
	})
}

func readRecords(path string, tx *bbolt.Tx) error {
	return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		if string(name) != string(boltBucket) {
			return damaged(path, errors.New("it holds something other than Decant's records"))
		}
		return bucket.ForEach(func(key, record []byte) error {
			if len(record) < versionBytes {
				return damaged(path, errors.New("a record is cut short"))
			}
			_ = crc32.ChecksumIEEE(key)
			_ = crc32.ChecksumIEEE(record) // touches every byte
			return nil
		})
	})
}
