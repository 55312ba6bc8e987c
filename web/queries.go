package web

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"decant/broker"
	"decant/catalog"
	"decant/internal/access"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/reason"
)

// maxShown bounds a page of shapes.
const maxShown = 300

// queriesPage is a page of shapes, with the totals of all that the caller may see.
type queriesPage struct {
	Shapes []shownShape `json:"shapes"`
	// Matching counts the shapes that the request's filter keeps, of which the page has the first.
	Matching int `json:"matching"`
	Totals   struct {
		Shapes        int           `json:"shapes"`
		Queries       int64         `json:"queries"`
		Missed        int64         `json:"missed"`
		MissingShapes int           `json:"missingShapes"`
		MissingTime   time.Duration `json:"missingNanos"`
	} `json:"totals"`
	// Full says that the log has as many shapes as it keeps, so that rare ones may have been forgotten.
	Full      bool           `json:"full"`
	Uncounted int64          `json:"uncounted"`
	Reasons   []reason.Entry `json:"reasons"`
}

type shownShape struct {
	traffic.Shape
	// Template and Database are what the console needs to send the latest query as it came.
	Template string `json:"template"`
	Database string `json:"database,omitempty"`
}

func (e *endpoint) showQueries(w http.ResponseWriter, r *http.Request) {
	all := e.Traffic.Shapes()
	caller := e.Rights.Of(access.Caller(r.Header))
	shapes, err := traffic.Visible(all, caller.TableFilter(r.Context()))
	if err != nil {
		writeFailure(w, err)
		return
	}
	views, _ := caller.Views(r.Context()) // if that cannot be checked, no view is named
	withholdViews(shapes, views)
	page := pageOf(shapes, r.URL.Query().Get("show"), r.URL.Query().Get("find"))
	page.Full, page.Uncounted = len(all) >= traffic.MaxShapes, e.Traffic.Uncounted()
	broker.WriteJSON(w, http.StatusOK, page)
}

// withheld stands for a view that the caller may not see, or that is gone. No view can have that name.
const withheld pinot.TableName = "?"

var viewMention = regexp.MustCompile(`\bview ([^\s,;:]+)`)

// withholdViews takes out of some shapes what they say of any view but the visible ones. A view
// of a join may serve a query of one table, whose reader has no right to the others.
func withholdViews(shapes []traffic.Shape, visible []*catalog.Entry) {
	names := map[pinot.TableName]bool{"": true}
	for _, view := range visible {
		names[view.Name] = true
	}
	for i := range shapes {
		s := &shapes[i]
		if !names[s.View] {
			s.View = withheld
		}
		for _, mention := range viewMention.FindAllStringSubmatch(s.Detail, -1) {
			if !names[pinot.TableName(mention[1])] {
				s.Detail = ""
			}
		}
	}
}

// pageOf lists the shapes that hold some text. With show set to hit or missed, it lists only those whose latest query did so.
func pageOf(shapes []traffic.Shape, show, text string) *queriesPage {
	page := &queriesPage{Shapes: []shownShape{}, Reasons: reason.All}
	page.Totals.Shapes = len(shapes)
	for _, s := range shapes {
		page.Totals.Queries += s.Count
		page.Totals.Missed += s.Missed
		outcome := "hit"
		if s.View == "" {
			outcome = "missed"
			page.Totals.MissingShapes++
			page.Totals.MissingTime += s.Took
		}
		searched := strings.ToLower(s.Text + " " + string(s.View) + " " + string(s.Reason))
		if show != "" && show != "all" && show != outcome || !strings.Contains(searched, strings.ToLower(text)) {
			continue
		}
		page.Matching++
		if page.Matching <= maxShown {
			page.Shapes = append(page.Shapes, shownShape{s, s.Template(), s.Tables[0].Database()})
		}
	}
	return page
}
