package metrics

import (
	"context"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/report"
)

func scrape() string {
	view := &catalog.Entry{View: &catalog.View{ID: "id", Name: "v"}}
	reply := httptest.NewRecorder()
	New().Handler(Source{
		Report: func(context.Context) report.Everything {
			return report.Everything{Views: []*report.View{{Status: &freshness.Status{Entry: view}, DiskBytes: new(int64)}}}
		},
		Visible: func(context.Context, pinot.Identity) ([]*catalog.Entry, error) { return []*catalog.Entry{view}, nil },
	})(reply, httptest.NewRequest("GET", "/metrics", nil))
	return reply.Body.String()
}

func read(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertsAndManualNameRealSeries(t *testing.T) {
	scraped := scrape()
	for _, page := range []string{"alerts.yml", "monitoring.md"} {
		selectors := regexp.MustCompile(`(decant_\w+)(\{.*?\})?`).FindAllStringSubmatch(read(t, page), -1)
		if len(selectors) == 0 {
			t.Errorf("%s names no metric", page)
		}
		for _, selector := range selectors {
			if !strings.Contains(scraped, "# TYPE "+selector[1]+" ") || !strings.Contains(scraped, "\n"+selector[0]) {
				t.Errorf("%s names %s, which is not served", page, selector[0])
			}
		}
	}
}

func TestManualListsEveryMetric(t *testing.T) {
	manual := read(t, "monitoring.md")
	for _, match := range regexp.MustCompile(`# TYPE (decant_\w+)`).FindAllStringSubmatch(scrape(), -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
}

func TestMetricsFollowPrometheusConventions(t *testing.T) {
	if problems, err := promlint.New(strings.NewReader(scrape())).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}
