package kv

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"decant/internal/local/localpinot"
	"decant/internal/pinot/zookeeper"
)

var (
	zooKeeperAddress string
	// testsEnded keeps the roots of repeated runs of a test apart.
	testsEnded atomic.Int64
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Short() {
		cluster, err := localpinot.StartZooKeeper(context.Background(), localpinot.FromEnv())
		if err != nil {
			log.Fatal(err)
		}
		defer cluster.Stop()
		zooKeeperAddress = cluster.ZooKeeper
	}
	m.Run()
}

// openZooKeeper returns the running test's own store, on a new connection.
func openZooKeeper(t *testing.T) *zkStore {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Java, to run ZooKeeper")
	}
	t.Cleanup(func() { testsEnded.Add(1) })
	return connect(t, fmt.Sprintf("%s/test%d", zooKeeperAddress, testsEnded.Load()))
}

func connect(t *testing.T, address string) *zkStore {
	t.Helper()
	conn, chroot, _, err := zookeeper.Connect(address, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return OpenZooKeeper(conn, chroot+"/decant/cluster").(*zkStore)
}

func wantNoZnodes(t *testing.T, s *zkStore) {
	t.Helper()
	for _, dir := range []string{keysDir, blobsDir, pendingDir} {
		if left, _, err := s.conn.Children(s.root + dir); err != nil || len(left) > 0 {
			t.Errorf("left in %s: %v, %v", dir, left, err)
		}
	}
}

func TestZooKeeperIsLeftClean(t *testing.T) {
	s := openZooKeeper(t)
	c := client{s, t}
	c.commit(put("a/b/replaced", large("ab"), Absent), put("a/c/deleted", large("cd"), Absent))
	c.refuse(ErrConflict, put("a/b/replaced", large("ef"), Absent))
	c.commit(put("a/b/replaced", "small", Any))
	c.commit(remove("a/b/replaced", Any), remove("a/c/deleted", Any))
	wantNoZnodes(t, s)
}

func TestAbandonedBlobIsSweptAndCannotBePublished(t *testing.T) {
	stalled, other := openZooKeeper(t), openZooKeeper(t)
	writes := []Write{put("stalled", large("ab"), Absent)}
	contents := layOut(writes)
	if err := stalled.stage(t.Context(), writes, contents); err != nil {
		t.Fatal(err)
	}
	other.abandonedAfter = 0
	client{other, t}.commit(put("k", large("cd"), Absent))
	client{other, t}.commit(remove("k", Any))
	if _, err := stalled.tryCommit(t.Context(), writes, contents); err == nil {
		t.Error("a value was published without its chunks")
	}
	wantNoZnodes(t, other)
}

func TestLostReplyDoesNotDiscardAPublishedBlob(t *testing.T) {
	s := openZooKeeper(t)
	writes := []Write{put("k", large("ab"), Absent)}
	contents := layOut(writes)
	versions, err := s.stageAndCommit(t.Context(), writes, contents)
	if err != nil {
		t.Fatal(err)
	}
	s.discardStaged(contents)
	client{s, t}.wantEntry("k", large("ab"), versions[0])
}

func TestOversizedCommitIsNotSent(t *testing.T) {
	s := openZooKeeper(t)
	var writes []Write
	for i := range 1000 {
		writes = append(writes, put(fmt.Sprintf("%01000d", i), "", Absent))
	}
	if _, err := s.Commit(t.Context(), writes...); err == nil || !strings.Contains(err.Error(), "commit fewer") {
		t.Errorf("got error %v, want a refusal", err)
	}
	wantNoZnodes(t, s)
}

func TestCallsEndWithTheirContextWhenZooKeeperHangs(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	s := connect(t, silent.Addr().String())
	calls := []func(context.Context) error{
		func(ctx context.Context) error { _, err := s.Get(ctx, "k"); return err },
		func(ctx context.Context) error { _, err := s.List(ctx, "d"); return err },
		func(ctx context.Context) error { _, err := s.Commit(ctx, put("k", "v", Any)); return err },
	}
	// Twice, since the first commit still holds the store's turn.
	for i, call := range slices.Repeat(calls, 2) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("call %d: got error %v, want context.DeadlineExceeded", i, err)
		}
		cancel()
	}
}

func TestPrivateZooKeeper(t *testing.T) {
	open, ctx := openZooKeeper(t), t.Context()
	address := fmt.Sprintf("%s/test%d", zooKeeperAddress, testsEnded.Load())
	logIn := func(login string) Store {
		s, err := OpenPrivateZooKeeper(ctx, connect(t, address).conn, open.root, login)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	write := func(s Store, key string) error {
		_, err := s.Commit(ctx, Write{Key: key, Value: make([]byte, 2*chunkBytes), Expect: Any})
		return err
	}
	if err := write(open, "made/before"); err != nil {
		t.Fatal(err)
	}
	owner := logIn("decant:pass:word")
	if err := write(owner, "made/after"); err != nil {
		t.Fatal(err)
	}
	if entries, err := logIn("decant:pass:word").List(ctx, "made"); err != nil || len(entries) != 2 {
		t.Errorf("another instance lists %d entries: %v", len(entries), err)
	}
	for who, s := range map[string]Store{"nobody": open, "a wrong password": logIn("decant:pass")} {
		if _, err := s.Get(ctx, "made/before"); !errors.Is(err, zk.ErrNoAuth) || !errors.Is(write(s, "made/after"), zk.ErrNoAuth) {
			t.Errorf("%s got in: %v", who, err)
		}
	}
	for znodes := []string{open.root}; len(znodes) > 0; znodes = znodes[1:] {
		children, _, err := owner.(*zkStore).conn.Children(znodes[0])
		if _, _, denial := open.conn.Get(znodes[0]); err != nil || !errors.Is(denial, zk.ErrNoAuth) {
			t.Errorf("%s gives its owner %v, and others %v", znodes[0], err, denial)
		}
		for _, child := range children {
			znodes = append(znodes, znodes[0]+"/"+child)
		}
	}
	if err := write(OpenZooKeeper(open.conn, open.root+"2"), "key"); err != nil {
		t.Errorf("another cluster's catalog is locked out: %v", err)
	}
}
