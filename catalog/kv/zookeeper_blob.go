package kv

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strconv"
	"time"
)

const (
	// chunkBytes is the most that a znode holds, and also the most that the
	// values inside one commit's request come to.
	chunkBytes = 256 << 10

	inlineTag = 'v'
	blobTag   = 'b'
)

// content is what a key's znode holds: the value, or the blob that has it.
type content struct {
	inline []byte
	blob   *blob
}

// blob is a value that is stored in chunks, ahead of the commit that names it.
// That commit deletes the blob's pending marker, and so does discarding the
// blob, so only one of the two can happen.
type blob struct {
	id     string
	chunks int
}

func (c content) encode() []byte {
	if c.blob == nil {
		return append([]byte{inlineTag}, c.inline...)
	}
	return append(binary.BigEndian.AppendUint16([]byte{blobTag}, uint16(c.blob.chunks)), c.blob.id...)
}

func decodeContent(data []byte) (content, bool) {
	tag := data[0]
	rest := data[1:]
	switch {
	case tag == inlineTag:
		return content{inline: rest}, true
	case tag == blobTag && len(rest) > 2:
		return content{blob: &blob{id: string(rest[2:]), chunks: int(binary.BigEndian.Uint16(rest))}}, true
	}
	return content{}, false
}

// layOut keeps values inline while they fit in the commit's request.
func layOut(writes []Write) []content {
	contents := make([]content, len(writes))
	room := chunkBytes
	for i, w := range writes {
		size := len(w.Value)
		switch {
		case w.Op != Put:
		case size <= room:
			contents[i].inline = w.Value
			room -= size
		default:
			contents[i].blob = &blob{id: rand.Text(), chunks: (size + chunkBytes - 1) / chunkBytes}
		}
	}
	return contents
}

// stage writes the blobs that contents name.
func (s *zkStore) stage(ctx context.Context, writes []Write, contents []content) error {
	if !slices.ContainsFunc(contents, func(c content) bool { return c.blob != nil }) {
		return nil
	}
	if _, err := s.prepare(); err != nil {
		return err
	}
	s.discardAbandoned()
	for i, c := range contents {
		if c.blob == nil {
			continue
		}
		if err := s.writeBlob(ctx, *c.blob, writes[i].Value); err != nil {
			return err
		}
	}
	return nil
}

// writeBlob sends one chunk at a time, to go easy on a ZooKeeper that is Pinot's too.
func (s *zkStore) writeBlob(ctx context.Context, b blob, value []byte) error {
	ops := []any{s.create(s.pendingPath(b), nil), s.create(s.blobPath(b), nil)}
	for _, chunk := range s.chunkPaths(b) {
		if err := ctx.Err(); err != nil {
			return err
		}
		size := min(len(value), chunkBytes)
		if _, err := s.conn.Multi(append(ops, s.create(chunk, value[:size]))...); err != nil {
			return err
		}
		ops = nil
		value = value[size:]
	}
	return nil
}

func (s *zkStore) readBlob(ctx context.Context, b blob) ([]byte, error) {
	chunks, err := mapConcurrently(ctx, s.chunkPaths(b), func(chunk string) ([]byte, error) {
		data, _, err := s.conn.Get(chunk)
		return data, err
	})
	return bytes.Join(chunks, nil), err
}

// discardStaged clears up after a commit that failed, or that may have.
func (s *zkStore) discardStaged(contents []content) {
	for _, c := range contents {
		if c.blob != nil {
			s.discard(*c.blob)
		}
	}
}

// discardAbandoned clears up after writers that died or were cut off.
func (s *zkStore) discardAbandoned() {
	ids, _, err := s.conn.Children(s.root + pendingDir)
	if err != nil {
		return
	}
	for _, id := range ids {
		b := blob{id: id}
		exists, stat, err := s.conn.Exists(s.pendingPath(b))
		if err == nil && exists && time.Since(time.UnixMilli(stat.Ctime)) >= s.abandonedAfter {
			s.discard(b)
		}
	}
}

// discard deletes a blob if it is still pending. A failure needs no report:
// the marker stays, so discardAbandoned will try again.
func (s *zkStore) discard(b blob) {
	written, _, err := s.conn.Children(s.blobPath(b))
	if err != nil {
		return
	}
	b.chunks = len(written)
	tx := transaction{store: s}
	tx.deleteZnode(s.pendingPath(b))
	tx.deleteBlob(&b)
	_, _ = s.conn.Multi(tx.ops...)
}

func (s *zkStore) pendingPath(b blob) string { return s.root + pendingDir + "/" + b.id }

func (s *zkStore) blobPath(b blob) string { return s.root + blobsDir + "/" + b.id }

func (s *zkStore) chunkPaths(b blob) []string {
	paths := make([]string, b.chunks)
	for i := range paths {
		paths[i] = s.blobPath(b) + "/" + strconv.Itoa(i)
	}
	return paths
}
