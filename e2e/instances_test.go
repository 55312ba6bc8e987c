//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"decant/freshness"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

// holder starts an instance behind x and a cable, and gives the fault that is to strike it.
type holder func(t *testing.T, x *interceptor, zooKeeper *cable) (d *decant, strike func() (mend func()))

func TestLeaseIsTakenOver(t *testing.T) {
	t.Parallel()
	c := twinPinot(t)
	tests := map[string]func(*testing.T){}
	for name, start := range map[string]holder{
		"paused": func(t *testing.T, x *interceptor, zooKeeper *cable) (*decant, func() func()) {
			p := c.startProcess(t, "--controller="+x.controller, "--broker="+x.broker, "--zk="+zooKeeper.address)
			return p.decant, p.pause
		},
		"cut off from ZooKeeper": func(t *testing.T, x *interceptor, zooKeeper *cable) (*decant, func() func()) {
			return c.startDecant(t, x.attach, zooKeeper.asZooKeeper), zooKeeper.freeze
		},
		"cut off from the controller": func(t *testing.T, x *interceptor, zooKeeper *cable) (*decant, func() func()) {
			clock := &jumpingClock{}
			return c.startDecant(t, x.attach, zooKeeper.asZooKeeper, clock.drive), func() func() {
				defer clock.jump(freshness.MaxAge + time.Second)
				return x.hold("GET /")
			}
		},
	} {
		tests[name] = func(t *testing.T) { checkTakeover(t, c.newReplicated(t, 2), start) }
	}
	together(t, tests)
}

func checkTakeover(t *testing.T, r replicated, start holder) {
	zooKeeper, first, second := newCable(t, r.zooKeeper), r.newInterceptor(t), r.newInterceptor(t)
	old, strike := start(t, first, zooKeeper.another(t))
	next := r.startDecant(t, second.attach, zooKeeper.asZooKeeper)
	view := next.build(t, "%s", r.hourlyDefinition())
	next.keepComparing(t, r.totalsBefore(day0+day), false)

	// The second hears of the change only when the first is uploading its part.
	tell, finishUpload := second.hold("GET /", r.name), first.hold(partUpload)
	defer tell()
	defer finishUpload()
	first.forget()
	second.forget()
	r.replace(t, 1, 1)
	first.awaitRequests(t, 1, partUpload)
	mend, struck := strike(), time.Now()
	defer mend()
	tell()
	second.awaitRequests(t, 1, buildOnly)
	t.Logf("taken over after %v", time.Since(struck).Round(100*time.Millisecond))
	next.awaitBuckets(t, view, 2, 0)
	built := next.buildTimes(t, view)

	finishUpload()
	mend()
	eventually(t, func() error { return old.try(t, "REFRESH MATERIALIZED VIEW %s", view) }) // after the build under way
	for _, d := range []*decant{old, next} {
		d.exec(t, "SHOW MATERIALIZED VIEWS") // which reads the catalog
		if now := d.buildTimes(t, view); !maps.Equal(now, built) {
			t.Errorf("the buckets were built at %v, and then at %v", built, now)
		}
		d.settle(t, rewritten, "%s", r.totals())
	}
}

func TestPartOutlivesAnotherInstancesPlan(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 1)
	zooKeeper, clock, x, y := newCable(t, r.zooKeeper), &jumpingClock{}, r.newInterceptor(t), r.newInterceptor(t)
	reader := r.startDecant(t, x.attach, zooKeeper.asZooKeeper)
	sweeper := r.startDecant(t, y.attach, zooKeeper.asZooKeeper, clock.drive)
	view := reader.build(t, "REFRESH MANUAL %s", r.hourlyDefinition())
	storage, grace := reader.storageOf(t, view), sweeper.config.PartGrace
	const rebuild = "REFRESH MATERIALIZED VIEW %s FROM '2026-02-23' TO '2026-02-24'"

	// The sweeper first sees the part before it is published, when no bucket names it either.
	first := r.partsOf(t, storage)[0]
	publish, rebuilt := x.hold("SELECT COUNT(*) FROM", string(storage)), make(chan error, 1)
	defer publish()
	x.forget()
	go func() { rebuilt <- reader.try(t, rebuild, view) }()
	x.awaitRequests(t, 1, "SELECT COUNT(*) FROM", string(storage))
	part := slices.DeleteFunc(r.partsOf(t, storage), func(name string) bool { return name == first })[0]
	y.forget()
	clock.jump(grace / 2)
	y.awaitRequests(t, 1, "GET /segments/"+string(storage))
	publish()
	must(t, <-rebuilt)

	read, query := x.hold(part, "GROUP BY"), answers.Query{SQL: r.totals(), Options: "timeoutMs=240000"}
	defer read()
	together(t, map[string]func(*testing.T){
		"the plan": func(t *testing.T) {
			_, err := reader.outcome(t, query, rewritten)
			must(t, err)
		},
		"the sweep": func(t *testing.T) {
			defer read()
			x.awaitRequests(t, 1, part, "GROUP BY")
			reader.exec(t, rebuild, view)
			clock.jump(grace)
			sweeper.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
			if !slices.Contains(r.partsOf(t, storage), part) {
				t.Error("the part was deleted as soon as it was replaced")
			}
		},
	})
	clock.jump(grace)
	sweeper.awaitNoOrphans(t, view)
}

func TestAViewIsFoundAtOnceOnEveryInstance(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 1)
	zooKeeper := newCable(t, r.zooKeeper)
	maker, other := r.startDecant(t, zooKeeper.asZooKeeper), r.startDecant(t, zooKeeper.asZooKeeper)
	view := unique("v")
	maker.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL %s", view, r.hourlyDefinition())
	if got, want := other.storageOf(t, view), maker.storageOf(t, view); got != want {
		t.Errorf("one instance stores the view in %s, and the other in %s", got, want)
	}
}

// lostRace matches what a statement may say when another got in first.
var lostRace = regexp.MustCompile(`already exists|does not exist|no such view|another statement is changing`)

func TestConcurrentStatementsOnOneName(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 1)
	zooKeeper, view := newCable(t, r.zooKeeper), unique("v")
	shortGrace := func(config *app.Config) { config.PartGrace = time.Second }
	both := []*decant{r.startDecant(t, zooKeeper.asZooKeeper, shortGrace), r.startDecant(t, zooKeeper.asZooKeeper, shortGrace)}
	create, refresh, drop := "CREATE MATERIALIZED VIEW %s "+r.hourlyDefinition(), "REFRESH MATERIALIZED VIEW %s", "DROP MATERIALIZED VIEW %s"
	for _, d := range both {
		d.keepComparing(t, r.totals(), false)
	}
	// race runs scripts at once, on the two instances in turn, and counts the statements that succeed.
	race := func(scripts ...[]string) (won int) {
		outcomes := make(chan error, 100)
		var running sync.WaitGroup
		for i, script := range scripts {
			running.Go(func() {
				for _, statement := range script {
					err := both[i%2].try(t, statement, view)
					if outcomes <- err; err != nil && !lostRace.MatchString(err.Error()) {
						t.Errorf("%.30s: %v", statement, err)
					}
				}
			})
		}
		running.Wait()
		for range len(outcomes) {
			if <-outcomes == nil {
				won++
			}
		}
		return won
	}
	everyone := func(statement string) int { return race(slices.Repeat([][]string{{statement}}, 4)...) }

	if got := fmt.Sprint(everyone(create), everyone(refresh), everyone(drop)); got != "1 4 1" {
		t.Errorf("of four CREATEs, REFRESHes and DROPs, %s succeeded; want 1 4 1", got)
	}
	random, scripts := rand.New(rand.NewPCG(7, 7)), make([][]string, 4)
	for i := range 24 {
		scripts[i%4] = append(scripts[i%4], []string{create, create, refresh, drop}[random.IntN(4)])
	}
	race(scripts...)

	race([]string{create, refresh})
	for _, d := range both {
		if shown := d.exec(t, "SHOW MATERIALIZED VIEWS").ResultTable.Rows; len(shown) != 1 {
			t.Errorf("the views are %v", shown)
		}
		d.settle(t, rewritten, "%s", r.totals())
		d.awaitNoOrphans(t, view)
	}
	both[1].exec(t, drop, view)
	r.awaitNoStorage(t, view)
}

// crash is a request at which Decant is killed, and the statement that leads to it.
type crash struct {
	statement string
	words     []string
	arrives   bool // Pinot acts on it first
}

func TestKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	r := twinPinot(t).newReplicated(t, 2)
	x, other, view := r.newInterceptor(t), r.startDecant(t), unique("v")
	foreign := other.build(t, "%s", r.hourlyDefinition())
	p := r.startProcess(t, "--controller="+x.controller, "--broker="+x.broker, "--part-grace=1s", "--refresh-concurrency=1")
	p.keepComparing(t, r.totals(), true)
	survive := func(crashes ...crash) {
		for _, step := range crashes {
			p.kill()
			r.killAt(t, p, x, step, view)
		}
		p.launch(t)
	}
	const refresh, drop = "REFRESH MATERIALIZED VIEW %s", "DROP MATERIALIZED VIEW IF EXISTS %s"
	create, rebuild := "CREATE MATERIALIZED VIEW %s "+r.hourlyDefinition(), refresh+" FROM '2026-02-23' TO '2026-02-24'"
	confirmation := []string{"SELECT COUNT(*) FROM", view}

	survive(
		crash{create, []string{"POST /schemas"}, false},
		crash{refresh, []string{"POST /tables"}, false},
		crash{refresh, []string{"POST /tables"}, true},
		crash{refresh, []string{buildOnly}, true},
		crash{refresh, []string{partUpload}, false},
		crash{refresh, []string{partUpload}, true},
		crash{refresh, confirmation, true},
		crash{refresh, []string{partUpload, partLabel(0)}, true}, // the newer bucket is published by now
	)
	p.awaitBuckets(t, view, 2, 0)
	survive(
		crash{rebuild, confirmation, true},
		crash{rebuild, []string{"DELETE /segments"}, false},
		crash{rebuild, []string{"DELETE /segments"}, true},
	)
	p.awaitNoOrphans(t, view)
	p.settle(t, rewritten, "%s", r.totals())
	survive(
		crash{drop, []string{"DELETE /tables"}, false},
		crash{drop, []string{"DELETE /tables"}, true},
		crash{drop, []string{"DELETE /schemas"}, false},
	)
	r.awaitNoStorage(t, view)

	if touched := x.requests("DELETE", foreign); len(touched) > 0 {
		t.Errorf("another catalog's view was touched: %v", touched)
	}
	other.expect(t, rewritten, "%s", r.totals())
}

// killAt starts a process, and kills it when it has come to a step.
func (c *cluster) killAt(t *testing.T, p *process, x *interceptor, step crash, view string) {
	t.Helper()
	reached := make(chan struct{})
	announce := sync.OnceFunc(func() { close(reached) })
	defer x.on(func(_ http.ResponseWriter, r *http.Request) bool {
		if step.arrives {
			c.pass(r)
		}
		announce()
		<-r.Context().Done()
		return false
	}, step.words...)()
	p.launch(t)
	ended := make(chan error, 1)
	go func() { ended <- p.try(t, step.statement, view) }()
	select {
	case <-reached:
		p.kill()
		<-ended
	case <-time.After(2 * time.Minute):
		p.kill()
		t.Fatalf("Decant never came to %+v: %v", step, <-ended)
	}
}
