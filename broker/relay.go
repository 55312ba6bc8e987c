package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/pipeline"
	"decant/internal/plan"
)

// relay sends a broker's reply on, and lets finish edit the fields other than the table. If a
// streaming reply is cut short, or finish fails, the table has been sent already. The
// connection is then dropped, so that no client can take it for an answer.
func relay(w http.ResponseWriter, reply *pinot.Stream, finish func(fields map[string]json.RawMessage) error) error {
	if reply.ErrorCode != "" {
		w.Header().Set(pinot.ErrorCodeHeader, reply.ErrorCode)
	}
	if !reply.Streaming() {
		if err := finish(reply.Fields); err != nil {
			return err
		}
		body, _ := json.Marshal(reply.Fields) // all parsed or marshalled already
		writeBody(w, reply.Status, body)
		return nil
	}

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = fmt.Fprintf(w, "{%q:", pinot.TableField) // the next write fails too
	if err := reply.PassTable(w); err != nil {
		return fmt.Errorf("%w: %w", http.ErrAbortHandler, err)
	}
	if err := finish(reply.Fields); err != nil {
		return fmt.Errorf("%w: %w", http.ErrAbortHandler, err)
	}
	rest, _ := json.Marshal(reply.Fields) // all parsed or marshalled already
	if len(reply.Fields) > 0 {
		rest[0] = ','
	} else {
		rest = rest[1:]
	}
	_, _ = w.Write(rest) // the client has left
	return nil
}

// writeStored replies with what Pinot gave for a query on views' stored rows.
func (e *Endpoint) writeStored(w http.ResponseWriter, answer *pipeline.Answer) {
	reply := answer.Stored
	err := relay(w, reply.Stream, func(fields map[string]json.RawMessage) error {
		showViews(fields, reply)
		return reply.Confirm()
	})
	if errors.Is(err, http.ErrAbortHandler) {
		e.Log.Info("a read by name was cut short", "view", answer.Named[0].Name, "error", err)
		panic(http.ErrAbortHandler) // which is how a handler drops its connection
	}
	if err != nil {
		writeRefusal(w, http.StatusServiceUnavailable, err)
	}
}

// showViews has a reply's fields speak of the views that were read, and not of their storage.
func showViews(fields map[string]json.RawMessage, reply *plan.Reply) {
	views := reply.Of.Views
	var pairs []string
	for _, view := range views {
		pairs = append(pairs, view.Storage.Table.Bare(), view.Name.Bare())
	}
	rename := strings.NewReplacer(pairs...)
	for name, value := range fields {
		if name != pinot.TableField {
			fields[name] = []byte(rename.Replace(string(value)))
		}
	}
	if reply.Status != http.StatusOK || len(views) == 0 {
		return
	}
	oldest := slices.MinFunc(views, func(a, b *catalog.Entry) int { return cmp.Compare(a.LastPass, b.LastPass) })
	fields["materializedViewQueried"], _ = json.Marshal(views[0].Name.With(pinot.Offline))
	fields["materializedView"], _ = json.Marshal(viewReport{Mode: plan.ByName, View: views[0].Name, Refreshed: oldest.LastPass, AsOf: reply.Of.AsOf})
}
