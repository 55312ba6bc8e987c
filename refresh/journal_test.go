package refresh

import (
	"testing"
	"time"

	"decant/catalog"
)

func TestAStreamsPassCountsAsRunningOnlyIfItIsSlow(t *testing.T) {
	now, w := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC), &worker{}
	r := &Refresher{Config: Config{Now: func() time.Time { return now }}, workers: map[catalog.ID]*worker{"v": w}}
	want := func(when string, running bool) {
		t.Helper()
		if r.Activity("v").Running != running {
			t.Errorf("%s, running should be %t", when, running)
		}
	}
	done := w.journal.workingRoutinely(now)
	now = now.Add(RoutineTime)
	want("at the limit", false)
	now = now.Add(time.Millisecond)
	want("past the limit", true)
	done()
	want("after it", false)
	defer w.journal.working()()
	want("in any other pass", true)
}

func TestTheJournalKeepsTheLatestNotablePasses(t *testing.T) {
	var j journal
	for i := range 3 * mostRecent {
		j.add(Pass{Built: i, Took: time.Second}, i%2 == 0)
	}
	if len(j.recent) != mostRecent || j.recent[0].Built != 3*mostRecent-2 || j.spent != 3*mostRecent*time.Second {
		t.Errorf("got %v in %v", j.recent, j.spent)
	}
}
