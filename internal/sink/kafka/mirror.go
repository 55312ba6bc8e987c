package kafka

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"decant/internal/sink/feed"

	"go.etcd.io/bbolt"
)

// mirror is what a topic holds once it is compacted: each key's bucket and a hash of
// its value. It is a scratch file, since a view's keys may not fit in memory.
type mirror struct {
	db *bbolt.DB
	// marks are the sums of each bucket's hashes.
	marks map[feed.Label]feed.Mark
}

// entry is one record of a topic.
type entry struct {
	key    []byte
	bucket feed.Label
	hash   feed.Mark // zero for a tombstone
}

// keyID stands for a key, which may be of any length.
type keyID [16]byte

func idOf(key []byte) keyID {
	sum := sha256.Sum256(key)
	return keyID(sum[:])
}

// The mirror's two tables.
var (
	rowsTable   = []byte("rows")   // from a bucket and a keyID to the hash and the key
	placesTable = []byte("places") // from a keyID to its bucket, which can change when a view is replaced
)

const wordSize = 8

func word(n feed.Mark) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// prefixOf stands for a bucket at the start of its rows' keys.
func prefixOf(bucket feed.Label) []byte { return word(feed.MarkOf([]byte(bucket))) }

func newMirror() (*mirror, error) {
	file, err := os.CreateTemp("", "decant-sink-*")
	if err != nil {
		return nil, fmt.Errorf("make a scratch file for the topic's keys: %w; set TMPDIR to a folder that Decant may write to", err)
	}
	_ = file.Close()
	db, err := bbolt.Open(file.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	_ = os.Remove(file.Name()) // so that a crash leaves nothing, where the system allows it
	if err != nil {
		return nil, err
	}
	l := &mirror{db: db, marks: map[feed.Label]feed.Mark{}}
	err = db.Update(func(tx *bbolt.Tx) error {
		if _, err := tx.CreateBucket(rowsTable); err != nil {
			return err
		}
		_, err := tx.CreateBucket(placesTable)
		return err
	})
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *mirror) close() {
	path := l.db.Path()
	_ = l.db.Close()
	_ = os.Remove(path) // on the systems that did not allow it earlier
}

// apply takes in records, in the topic's order. After an error the mirror is of no use.
func (l *mirror) apply(entries []entry) error {
	return l.db.Update(func(tx *bbolt.Tx) error {
		for _, e := range entries {
			if err := l.put(tx.Bucket(rowsTable), tx.Bucket(placesTable), e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *mirror) put(rows, places *bbolt.Bucket, e entry) error {
	id := idOf(e.key)
	place := places.Get(id[:])
	if place != nil {
		bucket := feed.Label(place)
		old := slices.Concat(prefixOf(bucket), id[:])
		l.marks[bucket] -= feed.Mark(binary.BigEndian.Uint64(rows.Get(old)))
		if l.marks[bucket] == 0 {
			delete(l.marks, bucket)
		}
		if err := rows.Delete(old); err != nil {
			return err
		}
	}
	if e.hash == 0 {
		return places.Delete(id[:])
	}
	l.marks[e.bucket] += e.hash
	if err := places.Put(id[:], []byte(e.bucket)); err != nil {
		return err
	}
	return rows.Put(append(prefixOf(e.bucket), id[:]...), append(word(e.hash), e.key...))
}

// page is one bucket of a mirror.
type page struct {
	rows   *bbolt.Bucket
	places *bbolt.Bucket
	prefix []byte
}

// open lends f a bucket's page.
func (l *mirror) open(bucket feed.Label, f func(page) error) error {
	return l.db.View(func(tx *bbolt.Tx) error {
		return f(page{tx.Bucket(rowsTable), tx.Bucket(placesTable), prefixOf(bucket)})
	})
}

// hash is zero for a key that the bucket lacks.
func (p page) hash(id keyID) feed.Mark {
	row := p.rows.Get(slices.Concat(p.prefix, id[:]))
	if row != nil {
		return feed.Mark(binary.BigEndian.Uint64(row))
	}
	return 0
}

// heldElsewhere reports whether another bucket has a sound record of a key.
func (p page) heldElsewhere(id keyID) bool {
	place := p.places.Get(id[:])
	if place == nil {
		return false
	}
	other := page{rows: p.rows, prefix: prefixOf(feed.Label(place))}
	return !bytes.Equal(other.prefix, p.prefix) && other.hash(id) != feed.Doubtful
}

// keys yields the bucket's keys, each valid until the page is given back.
func (p page) keys(yield func(keyID, []byte) bool) {
	cursor := p.rows.Cursor()
	for k, row := cursor.Seek(p.prefix); bytes.HasPrefix(k, p.prefix) && yield(keyID(k[wordSize:]), row[wordSize:]); {
		k, row = cursor.Next()
	}
}
