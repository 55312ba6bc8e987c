package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"decant/catalog/kv"
	"decant/internal/timerange"
)

// format is the version of what this release stores.
const format = 2

// ErrNewerFormat says that a later release wrote the catalog.
var ErrNewerFormat = errors.New("the catalog was written by a newer Decant; upgrade this one")

const (
	headerKey   = "catalog"
	revisionKey = "revision"
	viewsDir    = "views"
	headsDir    = "heads"
	droppedDir  = "dropped"
	deletedKey  = "deleted"
)

func viewKey(id ID) string    { return viewsDir + "/" + string(id) }
func headKey(id ID) string    { return headsDir + "/" + string(id) }
func droppedKey(id ID) string { return droppedDir + "/" + string(id) }
func partsKey(id ID) string   { return "parts/" + string(id) }
func leaseKey(id ID) string   { return "leases/" + string(id) }
func bucketsKey(id ID) string { return "buckets/" + string(id) }
func editionKey(id ID) string { return "editions/" + string(id) }
func idOf(entry kv.Entry) ID  { return ID(path.Base(entry.Key)) }

type header struct {
	Format int `json:"format"`
	ID     ID  `json:"id"`
}

type head struct {
	LastPass timerange.Instant `json:"lastPass"`
	Intake   Intake            `json:"intake,omitzero"`
	Gaps     []Gap             `json:"gaps,omitempty"`
}

// stored is what the store holds beside views.
type stored interface {
	page | head | editionRecord | header | partRecord | droppedStorage | deletedViews | boardRecord | claimRecord
}

func put[T *View | stored](key string, content T) kv.Write {
	value, _ := json.Marshal(content) // none of these holds anything that fails
	return kv.Write{Key: key, Value: value, Expect: kv.Any}
}

func remove(key string) kv.Write { return kv.Write{Key: key, Op: kv.Delete, Expect: kv.Any} }

func decode[T stored](entry kv.Entry) (*T, error) {
	content := new(T)
	if err := json.Unmarshal(entry.Value, content); err != nil {
		return nil, damaged(entry, err)
	}
	return content, nil
}

func damaged(entry kv.Entry, cause error) error {
	return fmt.Errorf("catalog record %s is %w: %w", entry.Key, kv.ErrDamaged, cause)
}

// checkHeader reads the header, and writes it in an empty store.
func (c *Catalog) checkHeader(ctx context.Context) (ID, error) {
	entry, err := c.store.Get(ctx, headerKey)
	if err != nil {
		return "", err
	}
	if entry.Version == kv.Absent {
		write := put(headerKey, header{Format: format, ID: NewID()})
		write.Expect = kv.Absent
		_, err := c.store.Commit(ctx, write)
		if err != nil && !errors.Is(err, kv.ErrConflict) {
			return "", err
		}
		return c.checkHeader(ctx)
	}
	h, err := decode[header](entry)
	if err != nil {
		return "", err
	}
	if h.Format > format {
		return "", fmt.Errorf("%w (format %d; this one reads up to %d)", ErrNewerFormat, h.Format, format)
	}
	c.storedFormat = h.Format
	return h.ID, nil
}

// load reads each record before those that it announces: the revision, then the
// heads, then the buckets. A change made meanwhile is therefore read again later.
func (c *Catalog) load(ctx context.Context) error {
	old := c.Snapshot()
	revision, err := c.store.Get(ctx, revisionKey)
	if err != nil || revision.Version == old.revision && c.ID() != "" {
		return err
	}
	id, err := c.checkHeader(ctx)
	if err != nil {
		return err
	}
	byID, err := c.loadViews(ctx, old)
	if err != nil {
		return err
	}
	if err := c.loadHeads(ctx, byID); err != nil {
		return err
	}
	c.snapshot.Store(newSnapshot(revision.Version, byID))
	c.id.Store(&id)
	return nil
}

// loadHeads replaces the entries whose buckets have changed, a few at a time.
func (c *Catalog) loadHeads(ctx context.Context, byID map[ID]*Entry) error {
	heads, err := c.store.List(ctx, headsDir)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, record := range heads {
		old := byID[idOf(record)]
		if old != nil && old.headVersion != record.Version {
			entry := new(*old)
			byID[entry.ID] = entry
			group.Go(func() error { return c.loadEntry(ctx, entry, record) })
		}
	}
	return group.Wait()
}

// loadEntry reads a view's buckets and edition, which its head announces. The edition is read
// after the buckets, so it is frozen if a pass has changed any of them. That holds until the
// pass is recorded, so all is read again if the head then shows that one has been.
func (c *Catalog) loadEntry(ctx context.Context, entry *Entry, record kv.Entry) error {
	before, err := decode[head](record)
	if err != nil {
		return err
	}
	entry.LastPass = before.LastPass
	entry.Intake = before.Intake
	entry.Gaps = before.Gaps
	entry.headVersion = record.Version
	entry.Buckets, err = c.loadBuckets(ctx, entry.ID)
	if err != nil {
		return err
	}
	entry.edition, err = c.loadEdition(ctx, entry.ID)
	if err != nil {
		return err
	}
	record, err = c.store.Get(ctx, record.Key)
	if err != nil || record.Version == kv.Absent {
		return err
	}
	after, err := decode[head](record)
	if err != nil || after.LastPass == before.LastPass {
		return err
	}
	return c.loadEntry(ctx, entry, record)
}

func (c *Catalog) loadEdition(ctx context.Context, id ID) (editionRecord, error) {
	stored, err := c.store.Get(ctx, editionKey(id))
	if err != nil || stored.Version == kv.Absent {
		return editionRecord{}, err
	}
	record, err := decode[editionRecord](stored)
	if err != nil {
		return editionRecord{}, err
	}
	return *record, nil
}

func (c *Catalog) loadViews(ctx context.Context, old *Snapshot) (map[ID]*Entry, error) {
	records, err := c.store.List(ctx, viewsDir)
	if err != nil {
		return nil, err
	}
	byID := map[ID]*Entry{}
	for _, record := range records {
		entry := cmp.Or(old.View(idOf(record)), &Entry{})
		if entry.viewVersion != record.Version {
			entry = new(*entry)
			entry.viewVersion = record.Version
			entry.View, err = decodeView(record)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(entry.States, func(s State) bool { return !s.Kind.Known() }) {
				return nil, fmt.Errorf("%w (view %s stores an unknown aggregate)", ErrNewerFormat, entry.Name)
			}
		}
		byID[entry.ID] = entry
	}
	return byID, nil
}
