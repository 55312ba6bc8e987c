package freshness

import (
	"testing"
	"time"
)

func TestPollStretchesOnlyForTablesThatStaySlow(t *testing.T) {
	const s = time.Second
	for costs, want := range map[[2]time.Duration]time.Duration{
		{s / 100, s / 100}: 2 * s,
		{3 * s, s / 100}:   2 * s,
		{s / 2, s}:         5 * s,
		{4 * s, 4 * s}:     10 * s,
	} {
		w := &watch{Monitor: NewMonitor(Config{PollInterval: 2 * s}), costs: costs}
		if got := w.pollInterval(); got != want {
			t.Errorf("after inventories of %v the poll is %v, want %v", costs, got, want)
		}
	}
}
