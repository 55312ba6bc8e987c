package kv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func openBolt(t *testing.T, path string) client {
	t.Helper()
	store, err := OpenBolt(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return client{store, t}
}

func TestBoltFileHasOneUserAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kv.db")
	first := openBolt(t, path)
	version := first.commit(put("k", "v", Absent))[0]
	if _, err := OpenBolt(path); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Errorf("got error %v, want a refusal", err)
	}
	first.Close()
	openBolt(t, path).wantEntry("k", "v", version)
}

// filledBolt gives the content of a file of many pages.
func filledBolt(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "kv.db")
	store := openBolt(t, path)
	var writes []Write
	for i := range 200 {
		writes = append(writes, put(fmt.Sprint("dir/", i), strings.Repeat("v", 300), Absent))
	}
	store.commit(writes...)
	store.Close()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// A file may be longer than its pages, and some pages are free, so not all harm is damage.
func TestDamagedBoltFileIsRefusedOrWhole(t *testing.T) {
	content, page := filledBolt(t), os.Getpagesize()
	harmed := map[string][]byte{"cut to 100 bytes": content[:100], "text": bytes.Repeat([]byte("not a catalog\n"), 5000)}
	for at := 0; at < len(content); at += page {
		harmed[fmt.Sprint("cut to ", at, " bytes")] = content[:at]
		if at < 2*page {
			continue // bbolt falls back on the other of its two headers, as it must after a crash
		}
		for _, filler := range []byte{0, 0xff} {
			harmed[fmt.Sprint("the page at ", at, " filled with ", filler)] = slices.Concat(content[:at], bytes.Repeat([]byte{filler}, page), content[at+page:])
		}
		harmed[fmt.Sprint("the offsets at ", at, " overwritten")] = slices.Concat(content[:at+16], bytes.Repeat([]byte{0x3f}, 64), content[at+80:])
	}
	path := filepath.Join(t.TempDir(), "kv.db")
	for harm, content := range harmed {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		store, err := OpenBolt(path)
		if err != nil {
			after, _ := os.ReadFile(path)
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) || !bytes.Equal(after, content) {
				t.Errorf("%s: got error %v; the file is unchanged: %t", harm, err, bytes.Equal(after, content))
			}
			continue
		}
		if entries, err := store.List(t.Context(), "dir"); err != nil || len(entries) != 200 {
			t.Errorf("%s: the file opens with %d of 200 records (%v)", harm, len(entries), err)
		}
		store.Close()
	}
}

func TestBoltFileThatIsCutWhileOpenGivesErrors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kv.db")
	store := openBolt(t, path)
	store.commit(put("k", "v", Absent))
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	_, readErr := store.Get(t.Context(), "k")
	_, writeErr := store.Commit(t.Context(), put("k", "w", Any))
	if !errors.Is(readErr, ErrDamaged) || !errors.Is(writeErr, ErrDamaged) {
		t.Errorf("got errors %v and %v", readErr, writeErr)
	}
}
