package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// client is a store whose calls fail the test on an unexpected error.
type client struct {
	Store
	t *testing.T
}

// eachStore runs test on an empty store of each kind. On ZooKeeper, a and b
// have a connection each, as two instances would.
func eachStore(t *testing.T, test func(t *testing.T, a, b client)) {
	t.Run("bolt", func(t *testing.T) {
		c := openBolt(t, filepath.Join(t.TempDir(), "new", "kv.db"))
		test(t, c, c)
	})
	t.Run("zookeeper", func(t *testing.T) {
		test(t, client{openZooKeeper(t), t}, client{openZooKeeper(t), t})
	})
}

func (c client) commit(writes ...Write) []Version {
	c.t.Helper()
	versions, err := c.Commit(c.t.Context(), writes...)
	if err != nil {
		c.t.Fatal(err)
	}
	return versions
}

func (c client) refuse(want error, writes ...Write) {
	c.t.Helper()
	if _, err := c.Commit(c.t.Context(), writes...); !errors.Is(err, want) {
		c.t.Errorf("got error %v, want %v", err, want)
	}
}

func (c client) wantEntry(key, value string, version Version) {
	c.t.Helper()
	got, err := c.Get(c.t.Context(), key)
	if err != nil || got.Key != key || string(got.Value) != value || got.Version != version {
		c.t.Errorf("got %s = %.20q at %d, %v; want %s = %.20q at %d", got.Key, got.Value, got.Version, err, key, value, version)
	}
}

// wantList expects values that putAll wrote.
func (c client) wantList(dir string, keys ...string) {
	c.t.Helper()
	got, err := c.List(c.t.Context(), dir)
	same := func(e Entry, key string) bool { return e.Key == key && string(e.Value) == key && e.Version > Absent }
	if err != nil || !slices.EqualFunc(got, keys, same) {
		c.t.Errorf("list %q: got %v, %v; want %q", dir, got, err, keys)
	}
}

// putAll gives each key itself as its value.
func (c client) putAll(keys ...string) {
	c.t.Helper()
	var writes []Write
	for _, key := range keys {
		writes = append(writes, put(key, key, Absent))
	}
	c.commit(writes...)
}

func put(key, value string, expect Version) Write {
	return Write{Key: key, Value: []byte(value), Expect: expect}
}

func remove(key string, expect Version) Write { return Write{Key: key, Expect: expect, Op: Delete} }

func check(key string, expect Version) Write { return Write{Key: key, Expect: expect, Op: Check} }

// large returns a value of several chunks, no two of them alike.
func large(word string) string { return strings.Repeat(word+"-large-", 1<<20/7) }

func TestLifeOfAKey(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, b client) {
		b.wantEntry("d/k", "", Absent)
		version := Absent
		for _, value := range []string{"one", "", large("ab"), large("abcd"), "small again"} {
			version = a.commit(put("d/k", value, version))[0]
			b.wantEntry("d/k", value, version)
		}
		b.wantEntry("d", "", Absent)
		b.wantEntry("d/k", "", a.commit(remove("d/k", version))[0])
		a.commit(remove("d/k", Any))
	})
}

func TestConflictWritesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, a, b client) {
		old := a.commit(put("k", "old", Absent))[0]
		current := a.commit(put("k", "current", Any))[0]
		for _, w := range []Write{
			put("k", "x", Absent), put("k", "x", old), put("missing", "x", current),
			remove("k", Absent), remove("k", old), remove("missing", current),
			check("k", Absent), check("k", old), check("missing", current),
		} {
			b.refuse(ErrConflict, put("other", "x", Any), w)
		}
		a.wantEntry("other", "", Absent)
		got := b.commit(check("k", current), check("missing/too", Absent))
		if want := []Version{current, Absent}; !slices.Equal(got, want) {
			t.Errorf("checks returned %v, want %v", got, want)
		}
		a.wantEntry("k", "current", current)
	})
}

func TestRecreatedKeyIsNotTheOldOne(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, b client) {
		old := a.commit(put("k", "v", Absent))[0]
		b.commit(remove("k", old))
		b.commit(put("k", "v", Absent))
		a.refuse(ErrConflict, put("k", "stale", old))
	})
}

func TestListGivesDirectChildrenInOrder(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, b client) {
		b.wantList("d")
		a.putAll("d/b0", "d/b/deep", "d/b.c", "d/a", "d0", "d.x/a")
		b.wantList("d", "d/a", "d/b.c", "d/b0")
		b.wantList("", "d0")
		b.wantList("d/a")
	})
}

func TestSegmentsMayBeAnyText(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, b client) {
		keys := []string{"../\x00\n", "../ ", "../%2E", "../+", "../.", "../..", "../Z", "../z", "../é", "../🍷", "../\xff"}
		a.putAll(keys...)
		b.wantList("..", keys...)
	})
}

func TestManyKeys(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, b client) {
		var keys []string
		for i := range 3000 {
			keys = append(keys, fmt.Sprintf("buckets/id/%04d", i))
		}
		a.putAll(keys...)
		b.wantList("buckets/id", keys...)
	})
}

func TestManyMediumValuesInOneCommit(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, b client) {
		var writes []Write
		for i := range 20 {
			writes = append(writes, put(strconv.Itoa(i), large(strconv.Itoa(i))[:100_000], Absent))
		}
		for i, version := range a.commit(writes...) {
			b.wantEntry(writes[i].Key, string(writes[i].Value), version)
		}
	})
}

func TestValueAndChildrenExcludeEachOther(t *testing.T) {
	eachStore(t, func(_ *testing.T, a, _ client) {
		a.putAll("d/e/k")
		a.refuse(errNested, put("d", "v", Any))
		a.refuse(errNested, put("d/e/k/x/y", "v", Any))
		a.refuse(errNested, put("new", "v", Any), put("new/x", "v", Any))
		a.commit(remove("d/e/k", Any), put("d/e/other", "v", Absent))
		a.commit(remove("d/e/other", Any), put("d", "d", Absent))
		a.wantList("", "d")
	})
}

func TestBadCallsAreRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, a, _ client) {
		for _, key := range []string{"", "/k", "k/", "d//k", strings.Repeat("k", maxKeyBytes+1), "twice"} {
			if _, err := a.Commit(t.Context(), put("twice", "v", Any), put(key, "v", Any)); err == nil {
				t.Errorf("key %.20q was accepted", key)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := a.Commit(ctx, put("k", "v", Any)); !errors.Is(err, context.Canceled) {
			t.Errorf("got error %v, want context.Canceled", err)
		}
		a.wantList("")
	})
}

// A token is taken by deleting it, and put back as a new key. Its znode is
// always at version 0, so only the store's own versions keep takers apart.
func TestOneWriterWinsEachRace(t *testing.T) {
	const workers, rounds = 4, 25
	eachStore(t, func(t *testing.T, a, b client) {
		a.commit(put("d/token", "", Absent))
		var group sync.WaitGroup
		for i := range workers {
			group.Go(func() {
				for won := 0; won < rounds; {
					switch err := growToken(t.Context(), []Store{a, b}[i%2]); {
					case err == nil:
						won++
					case !errors.Is(err, ErrConflict):
						t.Error(err)
						return
					}
				}
			})
		}
		group.Wait()
		if got, err := a.Get(t.Context(), "d/token"); len(got.Value) != workers*rounds {
			t.Errorf("the token grew %d times (%v), want %d", len(got.Value), err, workers*rounds)
		}
	})
}

func growToken(ctx context.Context, s Store) error {
	token, err := s.Get(ctx, "d/token")
	if err != nil {
		return err
	}
	if token.Version == Absent {
		return ErrConflict
	}
	if _, err := s.Commit(ctx, remove(token.Key, token.Version)); err != nil {
		return err
	}
	_, err = s.Commit(ctx, put(token.Key, string(token.Value)+".", Absent))
	return err
}

func TestReadersNeverSeeATornValue(t *testing.T) {
	values := [][]byte{[]byte(large("ab")), []byte(large("cd"))}
	eachStore(t, func(t *testing.T, a, b client) {
		a.commit(Write{Key: "k", Value: values[0]})
		ctx, stop := context.WithCancel(t.Context())
		var reader sync.WaitGroup
		defer reader.Wait()
		defer stop()
		reader.Go(func() {
			for ctx.Err() == nil {
				got, err := b.Get(t.Context(), "k")
				if err != nil || !bytes.Equal(got.Value, values[0]) && !bytes.Equal(got.Value, values[1]) {
					t.Errorf("read %d bytes that nobody wrote, with error %v", len(got.Value), err)
					return
				}
			}
		})
		for i := range 20 {
			a.commit(Write{Key: "k", Value: values[i%2], Expect: Any})
		}
	})
}
