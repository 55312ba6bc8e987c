package autoviews

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"decant/catalog/kv"
	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// books are the three records that instances share. Each is gzipped JSON, since ZooKeeper's space is Pinot's too.
type books struct{ store kv.Store }

const (
	ledgerKey    = "automatic/ledger"
	decisionsKey = "automatic/decisions"
	sharedKey    = "automatic/traffic"
)

// shared is what all instances have seen of their callers.
type shared struct {
	Workload policy.Workload `json:"workload"`
	// Exposed says when a table, by its folded name, was last known to have a reader who is under a row filter and may read storage tables.
	Exposed map[pinot.TableName]timerange.Instant `json:"exposed,omitempty"`
}

type record interface {
	policy.Ledger | []policy.Decision | shared
}

// read gives the zero value for a record that has never been written.
func read[T record](ctx context.Context, b books, key string) (*T, kv.Version, error) {
	content := new(T)
	entry, err := b.store.Get(ctx, key)
	if err != nil || entry.Version == kv.Absent {
		return content, kv.Absent, err
	}
	text, err := gzip.NewReader(bytes.NewReader(entry.Value))
	if err == nil {
		err = json.NewDecoder(text).Decode(content)
	}
	if err != nil {
		return nil, kv.Absent, fmt.Errorf("catalog record %s is %w: %w", key, kv.ErrDamaged, err)
	}
	return content, entry.Version, nil
}

func write[T record](key string, content *T, expect kv.Version) kv.Write {
	var value bytes.Buffer
	zipped := gzip.NewWriter(&value)
	_ = json.NewEncoder(zipped).Encode(content) // none of the records holds anything that fails
	_ = zipped.Close()
	return kv.Write{Key: key, Value: value.Bytes(), Expect: expect}
}

// untilAlone makes an attempt again for as long as another instance writes first.
func untilAlone(attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
}

// updateLedger saves the ledger if change asks for that or makes a decision, and gives those decisions. It may call change several times.
func (b books) updateLedger(ctx context.Context, change func(*policy.Ledger) (save bool)) (made []policy.Decision, err error) {
	err = untilAlone(func() error {
		ledger, version, err := read[policy.Ledger](ctx, b, ledgerKey)
		if err != nil {
			return err
		}
		if save := change(ledger); !save && len(ledger.Decisions) == 0 {
			return nil
		}
		writes := []kv.Write{write(ledgerKey, ledger, version)}
		if len(ledger.Decisions) > 0 {
			history, version, err := read[[]policy.Decision](ctx, b, decisionsKey)
			if err != nil {
				return err
			}
			writes = append(writes, write(decisionsKey, new(withLatest(*history, ledger.Decisions)), version))
		}
		if _, err := b.store.Commit(ctx, writes...); err != nil {
			return err
		}
		made = ledger.Decisions
		return nil
	})
	return made, err
}

// mostDecisions is how many are kept of those that declined a view, and how many of the others.
const mostDecisions = 200

// withLatest puts some decisions before a history that has the newest first.
func withLatest(history, latest []policy.Decision) []policy.Decision {
	latest = slices.Clone(latest)
	slices.Reverse(latest)
	counts := map[bool]int{}
	return slices.DeleteFunc(append(latest, history...), func(d policy.Decision) bool {
		declined := d.Action == policy.Decline
		counts[declined]++
		return counts[declined] > mostDecisions
	})
}

// readShared gives the workload as it has faded until now.
func (b books) readShared(ctx context.Context, now timerange.Instant) (*shared, error) {
	s, _, err := read[shared](ctx, b, sharedKey)
	if err == nil {
		s.Workload.Fade(now)
	}
	return s, err
}

// updateShared is updateLedger for what is shared.
func (b books) updateShared(ctx context.Context, now timerange.Instant, change func(*shared) (save bool)) error {
	return untilAlone(func() error {
		s, version, err := read[shared](ctx, b, sharedKey)
		if err != nil {
			return err
		}
		s.Workload.Fade(now)
		if change(s) {
			_, err = b.store.Commit(ctx, write(sharedKey, s, version))
		}
		return err
	})
}
