package refresh

import (
	"testing"
	"time"

	"decant/catalog"
)

// streamFixture is a view whose last pass, at 10:00, took in 500 consuming rows.
func streamFixture() (*fixture, catalog.Position) {
	f := newFixture(days(0, 1))
	f.consuming = []string{"consuming"}
	f.build(0)
	position := catalog.Position{Content: f.status().Content(), Records: 500}
	f.entry.LastPass = timeOfDay("10:00")
	f.entry.Intake = catalog.Intake{Whole: true, Position: position}
	return f, position
}

func TestAnEditionIsCurrentUntilItsInputsMove(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*fixture, *catalog.Position)
		want   bool
	}{
		{"nothing happens", func(*fixture, *catalog.Position) {}, true},
		{"a row arrives", func(_ *fixture, p *catalog.Position) { p.Records++ }, false},
		{"another segment has as many rows", func(f *fixture, _ *catalog.Position) { f.consuming = []string{"next"} }, false},
		{"a segment is added", func(f *fixture, _ *catalog.Position) { f.add(days(0, 1)) }, false},
		{"a part is lost", func(f *fixture, _ *catalog.Position) { f.entry.Buckets[0].Lost = true }, false},
		{"a replica may have been behind", func(f *fixture, _ *catalog.Position) { f.entry.Intake.Recheck = true }, false},
		{"the first release made it", func(f *fixture, _ *catalog.Position) { f.entry.Intake = catalog.Intake{} }, false},
		{"the first release made it with no stream", func(f *fixture, _ *catalog.Position) {
			f.entry.Intake = catalog.Intake{}
			f.consuming = nil
		}, true},
	} {
		f, position := streamFixture()
		c.change(f, &position)
		position.Content = f.status().Content()
		if current(f.status(), position, timeOfDay("10:01").Time()) != c.want {
			t.Errorf("when %s, the edition should be current: %t", c.name, c.want)
		}
	}
}

func TestASnapshotOfAStreamIsRefreshedOnScheduleThoughNoSegmentCommits(t *testing.T) {
	f, _ := streamFixture()
	f.entry.Refresh.Every = time.Hour
	_, expect := testWorker(t, f)
	expect("10:00", "10:59", none)
	expect("10:00", "11:00", onSchedule)
}

func TestAStreamIsLookedAtOnlyForReadersAndAfterARest(t *testing.T) {
	f, _ := streamFixture()
	w, expect := testWorker(t, f)
	w.config.Catalog = catalog.New(nil)
	looks := func(at string) bool {
		expect("10:00", at, none)
		return w.lookDue(f.status(), timeOfDay(at).Time())
	}
	if looks("10:01:00") {
		t.Error("a view that queries read beside its table looks at the stream")
	}
	f.entry.Sinks = []catalog.Sink{{Path: "/exports"}}
	if !looks("10:01:02") {
		t.Error("a view that a folder copies does not look at the stream")
	}
	w.rest(&pass{why: onStream, status: f.status(), started: timeOfDay("10:01:00").Time()})
	if looks("10:01:07") || !looks("10:01:08") {
		t.Error("after a pass of 2 s the view does not rest for 6 s")
	}
}
