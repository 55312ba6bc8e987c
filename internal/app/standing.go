package app

import (
	"net/http"

	"decant/internal/ddl/recovery"
)

// wireLabeler keeps in Pinot what decant recover needs.
func (a *App) wireLabeler(p *parts) {
	labeler := &recovery.Labeler{Client: a.client, Catalog: a.catalog, Refresher: p.refresher, Now: a.config.Now, Log: a.config.Log}
	p.loops = append(p.loops, labeler.Run)
}

// adminHealth fails while the catalog needs recovery. The port for queries stays
// healthy, since a balancer that dropped it would fail the queries that Decant can forward.
func (a *App) adminHealth(p *parts) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		standing := p.refresher.Storage.Auditor.Standing(r.Context())
		if standing.NeedsRecovery() {
			http.Error(w, standing.Warning(), http.StatusServiceUnavailable)
			return
		}
		a.health(w, r)
	}
}
