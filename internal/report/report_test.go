package report

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access/rights/rightstest"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sink"
	"decant/internal/timerange"
	"decant/refresh"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func TestTheStateIsTheMostUrgentThatHolds(t *testing.T) {
	status := &freshness.Status{Entry: &catalog.Entry{View: &catalog.View{Name: "v"}}, Inventory: &freshness.Inventory{}}
	base, c := View{Status: status}, circumstances{now: noon}
	addBucket := func(cause freshness.Cause) {
		bucket := &catalog.Bucket{Built: timerange.At(noon.Add(-time.Hour))}
		status.Buckets = append(status.Buckets, bucket)
		status.Compared = append(status.Compared, freshness.Bucket{Bucket: bucket, Cause: cause, StaleSince: timerange.At(noon.Add(-time.Minute))})
		base.Stale = status.Count(freshness.Stale)
	}
	// Each step adds a trouble, and leaves those before it in place.
	for _, step := range []struct {
		change func()
		want   State
		why    string
	}{
		{func() {}, Empty, "no bucket yet"},
		{func() { addBucket("") }, Healthy, ""},
		{func() { base.Missing, base.Unbuilt = 1, []timerange.Range{{End: 86_400_000}} }, Incomplete, "1 bucket not built, within [1970-01-01"},
		{func() { addBucket(freshness.SegmentGone) }, Stale, "from the base table"},
		{func() { status.Policy.MaxStaleness = time.Minute - 1 }, Stale, "from the base table"},
		{func() { status.Policy.MaxStaleness = time.Minute }, Stale, "old rows from 1, as its maxStaleness of 1"},
		{func() { status.Policy.Paused = true }, Paused, "no build starts"},
		{func() { status.Policy.StalenessThreshold = time.Hour }, Paused, "no build starts"},
		{func() { c.shadow = true }, Unused, "--shadow"},
		{func() { status.Policy.StalenessThreshold = time.Hour - 1 }, Unused, "stalenessThresholdMs"},
		{func() { status.Policy.OnTrial = true }, Unused, "yet to check"},
		{func() { status.Policy.RewriteDisabled = true }, Unused, "rewriteEnabled"},
		{func() { c.noRewrite = true }, Unused, "--rewrite=false"},
		{func() { base.ByNameOnly = true }, Paused, "no build starts"},
		{func() { c.replaced = &replacement{} }, Building, "a new definition"},
		{func() { c.elsewhere = true }, Building, "another instance"},
		{func() { c.work.Total = 1 }, Building, "another instance"}, // a routine pass
		{func() { c.work.Total, c.running = 0, true }, Building, "under way"},
		{func() { c.work.Total = 2 }, Building, "0 of 2 buckets"},
		{func() { c.work.Failures = []refresh.Failure{{Err: pinot.Unsettled("soon")}} }, Building, "0 of 2 buckets"},
		{func() { c.replaced.failure = errors.New("too large") }, Failing, "the old one still serves: too large"},
		{func() { status.Gaps = []catalog.Gap{{Cause: "failed elsewhere"}} }, Failing, "failed elsewhere"},
		{func() { c.work.Failures = []refresh.Failure{{Err: errors.New("no room")}} }, Failing, "no room"},
		{func() { status.Problem = reason.BaseChanged.Errorf("the table is gone") }, Unusable, "is gone"},
		{func() { status.Problem = reason.FreshnessUnknown.Errorf("not checked") }, Unchecked, "not checked"},
		{func() { status.Quarantined = 1 }, Quarantined, "wrong answer"},
	} {
		step.change()
		v := base
		v.judge(c)
		if v.State != step.want || !strings.Contains(v.Why(), step.why) {
			t.Errorf("got %s (%s), want %s (%s)", v.State, v.Why(), step.want, step.why)
		}
	}
}

func TestAReplacementsFailureIsToldOnlyToThoseWhoMayReadItsTables(t *testing.T) {
	failure, calls, both := errors.New("salaries has 'x'"), []pinot.TableName{"calls"}, []pinot.TableName{"calls", "salaries"}
	if got := tellable(failure, both, calls); !errors.Is(got, errWithheld) {
		t.Errorf("a reader of calls is told %v", got)
	}
	if got := tellable(failure, calls, both); !errors.Is(got, failure) {
		t.Errorf("a reader of both is told %v", got)
	}
	if got := tellable(nil, both, calls); got != nil {
		t.Errorf("with no failure, got %v", got)
	}
}

func TestTheManualExplainsEveryState(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, state := range States {
		if !strings.Contains(string(manual), "| `"+string(state)+"` |") {
			t.Errorf("the manual lacks %s", state)
		}
	}
}

func TestEachCauseIsNamedOnce(t *testing.T) {
	view := func(name pinot.TableName, state State, why string) *View {
		status := &freshness.Status{Entry: &catalog.Entry{View: &catalog.View{Name: name}}}
		return &View{Status: status, State: state, Findings: []Finding{{state, why}}, Unchecked: time.Hour}
	}
	views := []*View{view("a", Unchecked, "unchecked"), view("b", Unchecked, "unchecked"), view("c", Quarantined, "wrong"), view("d", Stale, "old")}
	sinks := []sink.Status{{Name: "s", State: sink.Failing, Error: "refused"}}
	for _, test := range []struct {
		reach            pinot.Reach
		services, faults string
	}{
		{pinot.Reach{Controller: true, Brokers: 2, Answering: 2}, "", "[{unchecked [a b] []} {wrong [c] []} {refused [] [s]}]"},
		{pinot.Reach{Controller: true, Brokers: 2, Answering: 1}, "broker", "[{unchecked [a b] []} {wrong [c] []} {refused [] [s]}]"},
		{pinot.Reach{Controller: true, Brokers: 2}, "broker", "[{wrong [c] []}]"},
		{pinot.Reach{}, "controller", "[{wrong [c] []}]"},
	} {
		outages, services := outagesOf(test.reach, 0), ""
		for _, outage := range outages {
			services += outage.Service
		}
		if faults := fmt.Sprint(Sum(views, sinks, outages).Faults); services != test.services || faults != test.faults {
			t.Errorf("%+v: got an outage of %q and the faults %s", test.reach, services, faults)
		}
		if calm := Sum(nil, nil, outages).Calm; calm != (test.services == "") {
			t.Errorf("%+v: calm is %t", test.reach, calm)
		}
	}
}

func TestBuildsComeFromTheJournalAndTheCatalog(t *testing.T) {
	at := func(seconds int) timerange.Instant {
		return timerange.At(noon.Add(time.Duration(seconds) * time.Second))
	}
	view := &catalog.Entry{LastPass: at(60), Buckets: []*catalog.Bucket{
		{Pass: at(0), Built: at(3)}, {Pass: at(0), Built: at(2)}, {Pass: at(60), Built: at(61)}, {Pass: at(90), Built: at(91)},
	}}
	own := []refresh.Pass{{Began: at(70).Time(), Err: errors.New("no room")}, {Began: at(60).Time(), Took: 2 * time.Second, Built: 1}}
	want := []Build{{Began: at(70), Error: "no room"}, {Began: at(60), Took: 2000, Buckets: 1}, {Began: at(0), Took: 3000, Buckets: 2, FromCatalog: true}}
	if got := recentBuilds(view, own); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLineage(t *testing.T) {
	guard := rightstest.New(t, nil)
	counts := rightstest.AddView(t, guard, "counts", "open")
	rightstest.AddView(t, guard, "sibling", "open")
	rightstest.AddPlainView(t, guard, "above", "COUNTS")
	if err := guard.Catalog.AddSink(t.Context(), counts.ID, catalog.Sink{Name: "out", Path: "/out"}); err != nil {
		t.Fatal(err)
	}
	snapshot := guard.Catalog.Snapshot()
	all := lineageOf(snapshot, append(snapshot.Plain, snapshot.Views...))
	const around = "{table open  false []} {materialized view counts  false [0]} {view above  false [1]} {sink out  false [1]}"
	if got := fmt.Sprint(all); got != "["+around+" {materialized view sibling  false [0]}]" {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprint(all.around(snapshot.Named("counts"))); got != "["+around+"]" {
		t.Errorf("around counts: %s", got)
	}
	if got := fmt.Sprint(all.around(snapshot.Named("sibling"))); got != "[{table open  false []} {materialized view sibling  false [0]}]" {
		t.Errorf("around sibling: %s", got)
	}
}

func TestAReadingIsAwaitedOnlyWhenItIsTooOld(t *testing.T) {
	var background sync.WaitGroup
	var r reading[int]
	results := make(chan int, 1)
	renew := func(now time.Time) { r.renew(&background, now, now.Add(-time.Second), func() int { return <-results }) }
	renew(noon)
	renew(noon) // a second measurement would take the next result
	results <- 1
	if got := r.await(t.Context(), noon); got != 1 {
		t.Errorf("the first value is %d", got)
	}
	renew(noon.Add(time.Minute))
	if got := r.await(t.Context(), noon); got != 1 {
		t.Errorf("during a measurement, the value is %d", got)
	}
	results <- 2
	if got := r.await(t.Context(), noon.Add(time.Second)); got != 2 {
		t.Errorf("the second value is %d", got)
	}
	background.Wait()
}
