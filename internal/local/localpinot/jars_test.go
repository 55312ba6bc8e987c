//go:build unix

package localpinot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestDistributionBringsItsPlugins(t *testing.T) {
	home := folderOf(t, "lib/pinot-all-1.jar", "plugins/input/json/json.jar", "plugins/README")
	got, err := classPathOf(home)
	want := []string{filepath.Join(home, "lib/*"), filepath.Join(home, "plugins/input/json/json.jar")}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestKafkaPluginFitsTheVersion(t *testing.T) {
	for version, want := range map[string]string{"0.11.0": "2.0", "1.2.0": "2.0", "1.3.0": "3.0", "1.5.1": "3.0"} {
		if pom, err := pomFor(version); err != nil || !strings.Contains(string(pom), "pinot-kafka-"+want) {
			t.Errorf("Pinot %s: want Kafka %s, got %v and\n%s", version, want, err, pom)
		}
	}
}

func TestDownloadIsRepeatedOnlyAfterAFailure(t *testing.T) {
	// The first run fails half way. Each run adds a byte to a tally.
	fakeTools(t, map[string]string{"mvn": `
		mkdir lib; touch lib/other.jar; printf . >> "$HOME/runs"
		[ "$(cat "$HOME/runs")" != . ] && touch lib/pinot-all.jar`})
	options := Options{}.withDefaults()
	_, err := findJars(t.Context(), options)
	wantMessage(t, err, "mvn failed")

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if _, err := findJars(t.Context(), options); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if runs, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), "runs")); len(runs) != 2 {
		t.Errorf("Maven ran %d times (%v), want 2", len(runs), err)
	}
}
