package pinot

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestLastEdit(t *testing.T) {
	job := func(submitted int, more string) string {
		return fmt.Sprintf(`{"id":{"jobType":"RELOAD_SEGMENT","submissionTimeMs":"%d",%s}}`, submitted, more)
	}
	const whole = `"tableName":"t_OFFLINE"`
	// The table is created at 100, and one server starts at 900.
	for _, c := range []struct {
		name                   string
		config, schema, server int // when they were last written, and when the other server started
		jobs                   string
		hidden                 bool
		want                   Edit
	}{
		{name: "never edited", config: 100, schema: 90, server: 50, want: EditApplied},
		{name: "the config was edited", config: 200, schema: 90, server: 50, want: EditPending},
		{name: "the schema was edited", config: 100, schema: 200, server: 50, want: EditPending},
		{name: "all servers have started since", config: 200, server: 300, want: EditApplied},
		{name: "reloaded since", config: 200, server: 50, jobs: job(300, whole), want: EditReloaded},
		{name: "reloaded before", config: 200, server: 50, jobs: job(150, whole), want: EditPending},
		{name: "one segment was reloaded", config: 200, server: 50, jobs: job(300, whole+`,"segmentName":"s"`), want: EditPending},
		{name: "one server reloaded", config: 200, server: 50, jobs: job(300, whole+`,"instanceName":"Server_a"`), want: EditPending},
		{name: "the other half was reloaded", config: 200, server: 50, jobs: job(300, `"tableName":"t_REALTIME"`), want: EditPending},
		{name: "ZooKeeper is hidden", hidden: true, want: EditPending},
	} {
		controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path := r.URL.Query().Get("path"); {
			case c.hidden:
				w.WriteHeader(http.StatusForbidden)
			case strings.HasSuffix(path, "/SCHEMAS/t"):
				_, _ = fmt.Fprintf(w, `{"ctime":90,"mtime":%d}`, c.schema)
			case strings.HasSuffix(path, "/CONFIGS/TABLE/t_OFFLINE"):
				_, _ = fmt.Fprintf(w, `{"ctime":100,"mtime":%d}`, c.config)
			case strings.HasSuffix(path, "/LIVEINSTANCES"):
				_, _ = fmt.Fprintf(w, `{"Broker_a":{"ctime":1},"Server_a":{"ctime":900},"pinot-server-1":{"ctime":%d}}`, c.server)
			default:
				_, _ = fmt.Fprint(w, cmp.Or(c.jobs, "{}"))
			}
		}))
		address, _ := url.Parse(controller.URL)
		table := &Table{Name: "t", Schema: Schema{Name: "t"}, Configs: []TableConfig{{Type: Offline}}}
		got, err := NewClient(Config{Controller: address}).LastEdit(t.Context(), Cluster{Name: "local"}, table)
		if err != nil || got != c.want {
			t.Errorf("%s: the edit is at stage %d (%v), want %d", c.name, got, err, c.want)
		}
		controller.Close()
	}
}
