package broker

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestAReplyShowsTheCallersRights(t *testing.T) {
	const rows = `{"resultTable":{"rows":[["errorCode:180 \"rlsFiltersApplied\":true \"numServersQueried\":1"]]},"exceptions":[],`
	for _, test := range []struct {
		status            int
		body              string
		admitted, refused bool
	}{
		{200, rows + `"numServersQueried":1,"rlsFiltersApplied":false}`, true, false},
		{200, rows + `"numServersQueried":0,"numSegmentsQueried":12}`, true, false},
		{200, rows + `"numServersQueried":1,"rlsFiltersApplied":true}`, false, false},
		{200, rows + `"numServersQueried":0,"numSegmentsQueried":0}`, false, false},
		{200, `{"exceptions":[{"errorCode":180,"message":"AccessDenied"}],"numServersQueried":0}`, false, true},
		{403, `{"code":403,"error":"Permission denied."}`, false, true},
		{401, "", false, true},
	} {
		const start = 48 // bytes that come with the status
		for size := 1; size < 2*longestField; size++ {
			client := httptest.NewRecorder()
			seen := watch(client, func(w http.ResponseWriter) {
				w.WriteHeader(test.status)
				body := []byte(test.body)
				first := min(start, len(body))
				_, _ = w.Write(body[:first])
				for piece := range slices.Chunk(body[first:], size) {
					_, _ = w.Write(piece)
				}
			})
			labelled := client.Result().Header.Get(ResultHeader) == "access_denied"
			if seen.admitted() != test.admitted || labelled != test.refused || client.Code != test.status || client.Body.String() != test.body {
				t.Fatalf("%+v in pieces of %d: got %+v", test, size, seen)
			}
		}
	}
}
