package kv

import (
	"path/filepath"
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
