package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go/table"

	"decant/internal/local/locallake"
)

// errand is what a copy of the test program does in place of the tests.
type errand struct {
	Place locallake.Place
	// KillAt is the step of a round at which the process kills itself, from 1. If it lives, it prints how many there were.
	KillAt int64
	// Rows, if set, is the size of a load to measure instead.
	Rows int64
}

const errandVariable = "DECANT_TEST_ERRAND"

// TestMain fixes the seed of the property test. Pass -rapid.seed=0 for a random one.
func TestMain(m *testing.M) {
	var e errand
	if json.Unmarshal([]byte(os.Getenv(errandVariable)), &e) == nil {
		e.run()
		return
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value) // rapid defines them all
	}
	m.Run()
}

func (e errand) Helper() {}

func (e errand) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	os.Exit(2)
}

func (e errand) run() {
	if e.Rows > 0 {
		e.load()
		return
	}
	w := changedSegments().writer(e, e.Place)
	fuse := &fuse{}
	fuse.left.Store(e.KillAt)
	w.home = fusedHome{w.home, fuse}
	w.openStore = func(location string) (store, error) {
		place, err := w.config.Access.openStore(location)
		return fusedStore{place, fuse}, err
	}
	must(e, w.Round(context.Background()))
	fmt.Print(e.KillAt - fuse.left.Load())
}

// inProcess runs the errand, and gives what it printed.
func (e errand) inProcess(t testing.TB) (output string, killed bool) {
	text, _ := json.Marshal(e)
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), errandVariable+"="+string(text))
	command.Stderr = t.Output()
	printed, err := command.Output()
	killed = strings.HasSuffix(string(printed), lastWords)
	if !killed {
		must(t, err)
	}
	return string(printed), killed
}

// fuse kills the process at one of the steps that change something outside it.
type fuse struct{ left atomic.Int64 }

const lastWords = "killed"

func (f *fuse) step() {
	if f.left.Add(-1) == 0 {
		fmt.Print(lastWords)
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

type fusedHome struct {
	home
	fuse *fuse
}

func (h fusedHome) commit(ctx context.Context, requirements []table.Requirement, updates []table.Update) (loaded, error) {
	h.fuse.step()
	defer h.fuse.step()
	return h.home.commit(ctx, requirements, updates)
}

type fusedStore struct {
	store
	fuse *fuse
}

// create has its step while the file is half made.
func (s fusedStore) create(ctx context.Context, name string) (io.WriteCloser, error) {
	defer s.fuse.step()
	return s.store.create(ctx, name)
}

// changedSegments is threeSegments after an update that moves a key, a delete and an insert.
func changedSegments() *fakeTable {
	source := threeSegments()
	source.segments["b"] = nil
	source.segments["d"] = []record{{3, 2, 2}, {6, 1, 3}}
	return source
}

// killDuringChange kills a change at those of its steps that choose picks, given their number. Each kill
// has two tables: one that is read as the kill left it, and one that a new process first carries on with.
func killDuringChange(t *testing.T, newPlace func() locallake.Place, choose func(step, steps int64) bool) {
	before := threeSegments()
	after := changedSegments()
	loadedPlace := func() locallake.Place {
		place := newPlace()
		must(t, before.writer(t, place).Round(t.Context()))
		return place
	}
	counted, _ := errand{Place: loadedPlace()}.inProcess(t)
	steps, err := strconv.ParseInt(counted, 10, 64)
	if err != nil || steps < 6 {
		t.Fatalf("a change takes %q steps", counted)
	}
	var places []locallake.Place
	var kills []int64
	for step := int64(1); step <= steps; step++ {
		if !choose(step, steps) {
			continue
		}
		kills = append(kills, step)
		for range 2 {
			places = append(places, loadedPlace())
			if _, killed := (errand{Place: places[len(places)-1], KillAt: step}).inProcess(t); !killed {
				t.Fatalf("the process outlived step %d", step)
			}
		}
		must(t, after.writer(t, places[len(places)-1]).Round(t.Context()))
	}
	found := locallake.Read(t, places...)
	for i, step := range kills {
		want := before
		if step == steps { // which is just after the commit
			want = after
		}
		wantRows(t, fmt.Sprintf("after a kill at step %d of %d", step, steps), found[2*i], want.rows())
		wantRows(t, fmt.Sprintf("after a restart from step %d of %d", step, steps), found[2*i+1], after.rows())
	}
}

func TestKillsInAFolder(t *testing.T) {
	t.Parallel()
	killDuringChange(t, func() locallake.Place { return newFolder(t) }, func(int64, int64) bool { return true })
}

func TestKillsInARestCatalogWithS3(t *testing.T) {
	t.Parallel()
	seaweed := locallake.StartSeaweed(t)
	tables := 0
	newPlace := func() locallake.Place {
		tables++
		place := seaweed
		place.Table = fmt.Sprint("shop.orders", tables)
		return place
	}
	killDuringChange(t, newPlace, func(step, steps int64) bool { return step == 2 || step >= steps-1 })

	place := newPlace()
	source := threeSegments()
	w := source.writer(t, place)
	w.config.Access.CatalogService = "s3"
	expect(t, w, "a load with signed requests", source.rows())
	tended := openTable(t, w)
	storage, err := w.openStore(tended.Location())
	must(t, err)
	l := w.open(t.Context(), loaded{tended.Metadata(), tended.MetadataLocation()}, storage)
	must(t, l.files.WriteFile(l.newDataPath(), []byte("an orphan")))
	must(t, l.sweep(t.Context(), source.now.Add(orphanAge)))
	left, err := storage.list(t.Context(), l.dataPrefix())
	if err != nil || len(left) != len(w.committed) {
		t.Errorf("a sweep leaves %d files of %d: %v", len(left), len(w.committed), err)
	}

	w.config.Access.prefixes = []string{locallake.Bucket + "/sho/"}
	wantError(t, w.Round(t.Context()), "--sink-s3")
	w = source.writer(t, place)
	w.config.Access.S3.Keys = func() (Keys, error) { return Keys{}, errors.New("the keys are gone") }
	wantError(t, w.Round(t.Context()), "the keys are gone")
}
