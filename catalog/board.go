package catalog

import (
	"context"
	"errors"
	"strconv"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// The holder of a view's lease may post a pass's builds for other instances. One that claims a
// build uploads its parts, and hands in the buckets. Only the holder publishes them, and only during that pass.

// Board is the builds that a pass has posted.
type Board struct {
	// Builds are each the range of one bucket, or of a run.
	Builds []timerange.Range

	catalog *Catalog
	view    ID
	version kv.Version
}

type boardRecord []timerange.Range

// claimRecord says that some instance has taken on a build.
type claimRecord struct {
	Done bool `json:"done,omitempty"`
	// Buckets are none if the build failed.
	Buckets []*Bucket `json:"buckets,omitempty"`
}

func boardKey(view ID) string  { return "boards/" + string(view) }
func claimsKey(view ID) string { return "claims/" + string(view) }

func (b *Board) claimKey(build int) string { return claimsKey(b.view) + "/" + strconv.Itoa(build) }

// Post puts up a board, in the place of any that a crash has left.
func (l *Lease) Post(ctx context.Context, builds []timerange.Range) (*Board, error) {
	if _, err := l.commit(ctx, remove(boardKey(l.view))); err != nil {
		return nil, err
	}
	if err := l.catalog.removeAll(ctx, claimsKey(l.view)); err != nil {
		return nil, err
	}
	version, err := l.commit(ctx, put(boardKey(l.view), boardRecord(builds)))
	if err != nil {
		return nil, err
	}
	return &Board{Builds: builds, catalog: l.catalog, view: l.view, version: version}, nil
}

// commit makes a write unless the lease is lost.
func (l *Lease) commit(ctx context.Context, write kv.Write) (kv.Version, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	versions, err := l.catalog.store.Commit(ctx, write, kv.Write{Key: leaseKey(l.view), Op: kv.Check, Expect: l.version})
	if errors.Is(err, kv.ErrConflict) {
		return kv.Absent, ErrLeaseLost
	}
	if err != nil {
		return kv.Absent, err
	}
	return versions[0], nil
}

// Board reads a view's board, or gives nil if it has none.
func (c *Catalog) Board(ctx context.Context, view ID) (*Board, error) {
	entry, err := c.store.Get(ctx, boardKey(view))
	if err != nil || entry.Version == kv.Absent {
		return nil, err
	}
	builds, err := decode[boardRecord](entry)
	if err != nil {
		return nil, err
	}
	return &Board{Builds: *builds, catalog: c, view: view, version: entry.Version}, nil
}

// Same reports whether two boards are of one posting.
func (b *Board) Same(other *Board) bool {
	return other != nil && b.view == other.view && b.version == other.version
}

// whileUp makes a write unless the board has been taken down.
func (b *Board) whileUp(ctx context.Context, write kv.Write) error {
	_, err := b.catalog.store.Commit(ctx, write, kv.Write{Key: boardKey(b.view), Op: kv.Check, Expect: b.version})
	return err
}

// Claim reports whether the caller is the first to take on a build, and the board is still up.
func (b *Board) Claim(ctx context.Context, build int) (bool, error) {
	claim := put(b.claimKey(build), claimRecord{})
	claim.Expect = kv.Absent
	err := b.whileUp(ctx, claim)
	if errors.Is(err, kv.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

// HandIn ends a claim with the buckets that were built, or with none.
func (b *Board) HandIn(ctx context.Context, build int, buckets []*Bucket) error {
	return b.whileUp(ctx, put(b.claimKey(build), claimRecord{Done: true, Buckets: buckets}))
}

// Outcome gives what was handed in for a build, and whether anything more is to be expected.
func (b *Board) Outcome(ctx context.Context, build int) (buckets []*Bucket, done bool, err error) {
	entry, err := b.catalog.store.Get(ctx, b.claimKey(build))
	if err != nil || entry.Version == kv.Absent {
		return nil, true, err
	}
	claim, err := decode[claimRecord](entry)
	if err != nil {
		return nil, true, err
	}
	return claim.Buckets, claim.Done, nil
}

// TakeDown removes the board and its claims, unless another has taken its place.
func (b *Board) TakeDown(ctx context.Context) error {
	_, err := b.catalog.store.Commit(ctx, kv.Write{Key: boardKey(b.view), Op: kv.Delete, Expect: b.version})
	if err != nil {
		return err
	}
	return b.catalog.removeAll(ctx, claimsKey(b.view))
}
