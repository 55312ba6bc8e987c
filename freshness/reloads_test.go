package freshness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// reloadsSeen fills in an inventory from a controller that has some live instances, and that
// remembers reloads of other tables only, one each millisecond from a time on.
func reloadsSeen(t *testing.T, inv *Inventory, instances string, jobs int, from timerange.Instant) *Inventory {
	t.Helper()
	remembered := map[string]map[string]string{}
	for i := range jobs {
		remembered[fmt.Sprint("job", i)] = map[string]string{
			"jobType": "RELOAD_SEGMENT", "tableName": "other_OFFLINE", "submissionTimeMs": fmt.Sprint(int(from) + i),
		}
	}
	controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Query().Get("path"); {
		case strings.HasSuffix(path, "/LIVEINSTANCES"):
			_, _ = fmt.Fprint(w, instances)
		case strings.HasSuffix(path, "/CONTROLLER_JOBS/RELOAD_SEGMENT"):
			_ = json.NewEncoder(w).Encode(map[string]any{"mapFields": remembered})
		default:
			_, _ = fmt.Fprint(w, "{}")
		}
	}))
	defer controller.Close()
	address, _ := url.Parse(controller.URL)
	client := pinot.NewClient(pinot.Config{Controller: address})
	if err := inv.findReloads(t.Context(), client, pinot.Cluster{Name: "c", Release: pinot.Release{Major: 1, Minor: 5}}); err != nil {
		t.Fatal(err)
	}
	return inv
}

// The buckets were built at the time 100, and only the last is reloadable.
func TestLoadsThatTheTablesJobsDoNotShow(t *testing.T) {
	for name, test := range map[string]struct {
		instances string
		jobs      int
		from      timerange.Instant
		want      Cause
	}{
		"a server starts":                          {instances: `{"Server_a_8098":{"ctime":200}}`, want: Reloaded},
		"one with a name of its own":               {instances: `{"pinot-7":{"ctime":200}}`, want: Reloaded},
		"the other roles start":                    {instances: `{"Broker_a":{"ctime":200},"Controller_a":{"ctime":200},"Minion_a":{"ctime":200}}`},
		"other tables are reloaded":                {jobs: 99, from: 200},
		"so often that this one's job may be lost": {jobs: 100, from: 200, want: Reloaded},
		"only jobs from before the build are lost": {jobs: 100, from: 50},
	} {
		compared := Compare(builtFrom(offline()), reloadsSeen(t, offline(), test.instances, test.jobs, test.from), nil).Compared
		if compared[1].Cause != "" || compared[2].Cause != test.want {
			t.Errorf("%s: got %q and %q, want none and %q", name, compared[1].Cause, compared[2].Cause, test.want)
		}
	}
}

func TestForgettingAReloadFromBeforeTheBuildSpoilsNothing(t *testing.T) {
	before := offline()
	before.Reloaded = 50
	if valid := Compare(builtFrom(before), offline(), nil).Count(Valid); valid != 3 {
		t.Errorf("%d buckets are valid, want all", valid)
	}
}

func TestABucketThatRecordsNoPlacementIsValidUntilItsSegmentsMove(t *testing.T) {
	entry := builtFrom(offline())
	entry.Buckets[2].Fingerprint.Placement = 0
	var previous *Status
	moved := offline()
	moved.Sealed[2].place++
	for i, step := range []struct {
		inventory *Inventory
		want      Cause
	}{{offline(), ""}, {offline(), ""}, {moved, Reloaded}, {moved, Reloaded}} {
		status := Compare(entry, step.inventory, nil)
		status.dateStaleness(previous, 0, 0)
		if got := status.Compared[2].Cause; got != step.want {
			t.Errorf("comparison %d: got %q, want %q", i, got, step.want)
		}
		previous = status
	}
}
