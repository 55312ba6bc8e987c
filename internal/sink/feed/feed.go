// Package feed is what passes from a sink's source to its target: a listing of buckets, whose rows
// are read on demand. It also has the rule for what a target keeps after Pinot has dropped it, and
// the Follower, which brings a target up to date bucket by bucket.
package feed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Source lists a view or a table as it is now.
type Source func(context.Context) (*Listing, error)

// Listing is a view or a table at one moment.
type Listing struct {
	Layout  *Layout
	Buckets []*Bucket // newest first
	// Partial says that the view lacks buckets which it is going to have, and Problem
	// why, if that is a fault.
	Partial bool
	Problem error
	Origin  Origin
}

// Bucket is rows that are written and replaced together, and are still to be read. A view's
// is a range of time. A table's is a chunk: neighbouring rows of one segment.
type Bucket struct {
	Label  Label
	Range  timerange.Range // empty for a chunk
	Layout *Layout
	// Stamp changes whenever the rows may have.
	Stamp string
	// Streaming says that the rows depend on how far a replica has consumed.
	Streaming bool
	// Read gives emit each row, which is valid during the call.
	Read func(ctx context.Context, emit func([]pinot.Value) error) error
	// Segments gives the segments that the rows are from and that are still served unchanged,
	// and whether that is all of them. Only a target that keeps history asks.
	Segments func() (served []pinot.Segment, all bool)
}

// Label names a bucket, in a form that any file system takes.
type Label string

const (
	timeFormat       = "20060102T150405Z"
	onlyBucket Label = "all"
)

var chunkLabel = regexp.MustCompile(`^[\w.~%+-]+\.\d+$`)

// LabelAt names a view's bucket by its start.
func LabelAt(start timerange.Instant) Label {
	if !start.Finite() {
		return onlyBucket
	}
	return Label(start.Time().Format(timeFormat))
}

// ChunkLabel names one of a segment's chunks, which count from 0.
func ChunkLabel(segment string, number int) Label {
	return Label(url.QueryEscape(segment) + "." + strconv.Itoa(number))
}

// Start gives the start of a bucket that is a finite range of time.
func (l Label) Start() (start timerange.Instant, ok bool) {
	t, err := time.Parse(timeFormat, string(l))
	return timerange.At(t), err == nil
}

// Valid reports whether a sink could have written the label.
func (l Label) Valid() bool {
	_, timed := l.Start()
	return timed || l == onlyBucket || chunkLabel.MatchString(string(l))
}

// Mark sums up what a target holds for a bucket. It is zero for nothing.
type Mark uint64

// Doubtful is the mark of something that must be written again, whatever it held.
const Doubtful Mark = 1

// MarkOf gives a hash, which is never zero or Doubtful.
func MarkOf(parts ...[]byte) Mark {
	sum := sha256.Sum256(bytes.Join(parts, []byte{0}))
	return max(Mark(binary.BigEndian.Uint64(sum[:])), Doubtful+1)
}

// Blame names the bucket in an error, which may be nil.
func (b *Bucket) Blame(err error) error {
	start, timed := b.Label.Start()
	switch {
	case err == nil || b.Label == onlyBucket:
		return err
	case timed:
		return fmt.Errorf("bucket %v: %w", start, err)
	}
	return fmt.Errorf("bucket %s: %w", b.Label, err)
}
