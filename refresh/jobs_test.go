package refresh

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/timerange"
)

const (
	day      = timerange.Instant(timerange.Day)
	firstDay = 20_000 * day
)

func days(from, to timerange.Instant) timerange.Range {
	return timerange.Range{Start: firstDay + from*day, End: firstDay + to*day}
}

// fixture is a view with daily buckets, and its table's segments.
type fixture struct {
	entry     *catalog.Entry
	segments  []freshness.Segment
	consuming []string
}

func newFixture(segments ...timerange.Range) *fixture {
	daily := timerange.Grain{Width: timerange.Day}
	f := &fixture{entry: &catalog.Entry{View: &catalog.View{
		States: make([]catalog.State, 1),
		Bucket: daily, Time: &catalog.Time{Column: timeexpr.Column{Name: "ts", Type: pinot.Long, Unit: pinot.Millis}, Grain: daily},
	}}}
	for _, r := range segments {
		f.add(r)
	}
	return f
}

func (f *fixture) add(r timerange.Range) {
	f.segments = append(f.segments, freshness.Segment{Segment: pinot.Segment{Type: pinot.Offline, Time: r}, Hash: catalog.Hash(100 * len(f.segments))})
}

func (f *fixture) status() *freshness.Status {
	config := pinot.TableConfig{Type: pinot.Offline}
	config.Segments.TimeColumn = "ts"
	return freshness.Compare(f.entry, &freshness.Inventory{Table: &pinot.Table{Configs: []pinot.TableConfig{config}}, Sealed: f.segments, Consuming: f.consuming}, nil)
}

// build adds buckets, which must come in time order.
func (f *fixture) build(starts ...timerange.Instant) {
	for _, i := range starts {
		status, r := f.status(), days(i, i+1)
		f.entry.Buckets = append(f.entry.Buckets, &catalog.Bucket{Range: r, Fingerprint: status.Fingerprint(r, status.Sources(r), false)})
	}
}

func wantJobs(t *testing.T, jobs []job, want string) {
	t.Helper()
	var words []string
	for _, j := range jobs {
		kind := "build"
		if j.rebuild {
			kind = "rebuild"
		} else if j.extend != nil {
			kind = "extend"
		}
		words = append(words, fmt.Sprintf("%s%d", kind, (j.Range.Start-firstDay)/day))
	}
	if got := strings.Join(words, " "); got != want {
		t.Errorf("got jobs %q, want %q", got, want)
	}
}

func TestJobs(t *testing.T) {
	f := newFixture(days(0, 1), days(1, 3), days(6, 7))
	jobs, _ := listJobs(f.status(), build.Occupancy{})
	wantJobs(t, jobs, "build6 build2 build1 build0")

	f.build(0, 1, 2, 6)
	f.segments[0].Hash++
	f.add(timerange.Range{Start: firstDay + 2*day, End: firstDay + 3*day + 1})
	f.add(days(-1, 1))
	jobs, complete := listJobs(f.status(), build.Occupancy{})
	wantJobs(t, jobs, "build3 extend2 rebuild0 build-1")
	if !complete {
		t.Error("narrow segments need not be located")
	}
	wantJobs(t, forced(jobs, f.status(), timerange.Range{Start: firstDay + 2*day - 1, End: firstDay + 6*day}), "build3 rebuild2 rebuild1 rebuild0 build-1")

	f.entry.Policy.Buffer = time.Hour
	wantJobs(t, ripe(jobs, f.entry.View, days(2, 3).End.Time().Add(time.Hour)), "extend2 rebuild0 build-1")
	wantJobs(t, ripe(jobs, f.entry.View, days(2, 3).End.Time().Add(time.Hour-1)), "rebuild0 build-1")
}

func TestWideSegmentGivesJobsOnlyWhereItHasRows(t *testing.T) {
	for _, wide := range []timerange.Range{timerange.Always, days(-5000, 4)} {
		f := newFixture(days(0, 1), wide)
		if _, complete := listJobs(f.status(), build.Occupancy{}); complete {
			t.Errorf("a segment of %v need not be located", wide)
		}
		jobs, complete := listJobs(f.status(), build.Occupancy{Wide: catalog.Hashes{f.segments[1].Hash}, Found: timerange.NewSet(days(-5000, -4999), days(3, 4))})
		if wantJobs(t, jobs, "build3 build0 build-5000"); !complete {
			t.Errorf("a segment of %v must be located again", wide)
		}
	}
}

func TestViewWithNoTimeKeyIsOneJob(t *testing.T) {
	f := newFixture(days(0, 1), days(500, 501))
	f.entry.Time, f.entry.Bucket = nil, timerange.Grain{}
	if jobs, complete := listJobs(f.status(), build.Occupancy{}); len(jobs) != 1 || jobs[0].Range != timerange.Always || !complete {
		t.Errorf("got jobs %v", jobs)
	}
}

func TestRetentionDecidesWhatIsBuilt(t *testing.T) {
	f := newFixture(days(0, 1), days(1, 2), days(2, 3), days(3, 4), days(4, 5))
	f.entry.Policy.Retention = 9 * 24 * time.Hour
	f.build(0, 1, 2, 3, 4)
	for _, bucket := range f.entry.Buckets {
		bucket.Parts = []catalog.Part{{Rows: 1}}
	}
	now := days(10, 11).Start.Time().Add(time.Hour)
	f.entry.Horizon = f.entry.HorizonAt(now)
	f.segments = f.segments[4:] // Days 0 to 2 are old enough to have expired, and day 3 was deleted.

	for _, bucket := range f.status().Outlived(pinot.Retention{pinot.Offline: 7 * timerange.Day}, now) {
		bucket.Retained = true
	}
	f.entry.Buckets[2].Lost = true
	f.add(days(0, 2)) // late rows
	status := f.status()
	jobs, _ := listJobs(status, build.Occupancy{})
	var got []string
	for _, j := range forced(jobs, status, days(0, 5)) {
		got = append(got, fmt.Sprint(int64((j.Range.Start-firstDay)/day), status.Builds(j.Range)))
	}
	// Day 0 is dropped, day 1 is left alone, and day 2 has a job that can only fail.
	if want := "[4 true 3 true 2 false 0 false]"; fmt.Sprint(got) != want || status.Count(freshness.Retained) != 1 {
		t.Errorf("the jobs are for the days %v, want %s; %d buckets are retained", got, want, status.Count(freshness.Retained))
	}
}
