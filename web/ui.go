package web

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
)

//go:embed ui
var embedded embed.FS

// contentPolicy lets a page load nothing from elsewhere, and run no script that is written into it.
const contentPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

func (e *endpoint) routeUI(router chi.Router) {
	files, _ := fs.Sub(embedded, "ui") // the name is valid
	pages := router.With(guardPage)
	pages.Get("/decant/*", http.StripPrefix("/decant", http.FileServerFS(files)).ServeHTTP)
	pages.Get("/decant/api/outages", e.showOutages)
	pages.Get("/decant/api/advice", e.showAdvice)
	pages.Post("/decant/api/comparison", e.compare)
	polled := pages.With(inTime)
	polled.Get("/decant/api/views", e.showViews)
	polled.Get("/decant/api/views/{name}", e.showView)
	polled.Get("/decant/api/lineage", e.showLineage)
	polled.Get("/decant/api/queries", e.showQueries)
	polled.Get("/decant/api/automatic", e.showAutomatic)
	router.Get("/decant", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "decant/") // relative, for a proxy that adds a prefix
		w.WriteHeader(http.StatusFound)
	})

	welcome := guardPage(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "welcome.html") }))
	router.Get("/", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" && strings.Contains(r.Header.Get("Accept"), "text/html") {
			welcome.ServeHTTP(w, r)
		} else {
			e.forward.ServeHTTP(w, r) // Pinot's own console
		}
	})
}

// pollTimeout is how long a page waits for a check of rights. It then gets an error, and shows that.
const pollTimeout = 6 * time.Second

func inTime(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pollTimeout)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func guardPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
