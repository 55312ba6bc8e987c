package report

import (
	"cmp"
	"slices"

	"decant/catalog"
	"decant/internal/timerange"
	"decant/refresh"
)

// Build is one pass over a view.
type Build struct {
	Began   timerange.Instant `json:"beganMs"`
	Took    timerange.Span    `json:"tookMs"`
	Buckets int               `json:"buckets"`
	Error   string            `json:"error,omitempty"`
	// FromCatalog says that the pass was another instance's, or came before a restart. It is
	// then known only by those of its buckets that the view still has.
	FromCatalog bool `json:"fromCatalog,omitempty"`
}

const mostBuilds = 10

// recentBuilds lists this instance's passes, and those that have left buckets in the catalog, newest first.
func recentBuilds(view *catalog.Entry, own []refresh.Pass) []Build {
	builds := []Build{}
	for _, pass := range own {
		build := Build{Began: timerange.At(pass.Began), Took: spanOf(pass.Took), Buckets: pass.Built}
		if pass.Err != nil {
			build.Error = pass.Err.Error()
		}
		builds = append(builds, build)
	}
	others := map[timerange.Instant]Build{}
	for _, bucket := range view.Buckets {
		builtHere := slices.ContainsFunc(own, func(pass refresh.Pass) bool {
			return timerange.At(pass.Began) <= bucket.Built && bucket.Built <= timerange.At(pass.Began.Add(pass.Took))
		})
		if !builtHere && bucket.Pass != 0 && bucket.Pass <= view.LastPass {
			sofar := others[bucket.Pass]
			others[bucket.Pass] = Build{
				Began: bucket.Pass, Took: max(sofar.Took, timerange.Span(bucket.Built-bucket.Pass)), Buckets: sofar.Buckets + 1, FromCatalog: true,
			}
		}
	}
	for _, build := range others {
		builds = append(builds, build)
	}
	slices.SortStableFunc(builds, func(a, b Build) int { return cmp.Compare(b.Began, a.Began) })
	return builds[:min(len(builds), mostBuilds)]
}
