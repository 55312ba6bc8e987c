package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"decant/internal/app"
)

func TestOnlyTrustedSitesMayReadReplies(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	const trusted, allowed = "https://tools.example", "Access-Control-Allow-Origin"
	shop := c.newShop(t, "", 1)
	d := c.startDecant(t, func(config *app.Config) { config.TrustedOrigin = []string{trusted} })
	view := d.build(t, shopDaily, shop.name)

	requests := [][3]string{
		{"GET", d.AdminURL + "/segments/" + shop.name}, {"GET", d.AdminURL + "/tables"}, {"GET", d.AdminURL + "/v2/brokers/tables/" + shop.name},
		{"GET", d.AdminURL + "/materializedViews"}, {"GET", d.AdminURL + "/metrics"}, {"GET", d.QueryURL + "/definitions"},
		{"GET", d.QueryURL + "/debug/routingTable/" + shop.name}, {"OPTIONS", d.AdminURL + "/sql"},
	}
	for _, route := range []string{d.AdminURL + "/sql", d.QueryURL + "/query/sql"} {
		for _, statement := range []string{fmt.Sprintf(shopTotals, shop.name), "SELECT MAX(buyer) FROM " + shop.name, "SELECT n FROM " + view, "SHOW MATERIALIZED VIEWS"} {
			requests = append(requests, [3]string{"POST", route, sqlBody(statement)})
		}
	}
	for origin, want := range map[string][]string{trusted: {trusted}, "https://elsewhere.example": nil, trusted + ".example": nil, "null": nil} {
		header := http.Header{"Origin": {origin}, "Sec-Fetch-Site": {"cross-site"}}
		for _, request := range requests {
			reply := sendRaw(t, request[0], request[1], header, request[2])
			if reply.Status != http.StatusOK || !slices.Equal(reply.Header[allowed], want) || !slices.Contains(reply.Header["Vary"], "Origin") {
				t.Errorf("from %s, %v: HTTP %d, %v", origin, request, reply.Status, reply.Header)
			}
		}

		header.Set("Access-Control-Request-Method", "POST")
		header.Set("Access-Control-Request-Headers", "authorization,content-type")
		for _, route := range []string{d.AdminURL + "/sql", d.AdminURL + "/tables", d.QueryURL + "/query/sql"} {
			reply := sendRaw(t, "OPTIONS", route, header, "")
			passes := reply.Status/100 == 2 && strings.Contains(reply.Header.Get("Access-Control-Allow-Headers"), "authorization")
			if passes != (origin == trusted) || !slices.Equal(reply.Header[allowed], want) {
				t.Errorf("from %s, the preflight of %s: HTTP %d, %v", origin, route, reply.Status, reply.Header)
			}
		}
	}
}
