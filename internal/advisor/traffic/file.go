package traffic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// saved is a Log as a file holds it.
type saved struct {
	Since  timerange.Instant           `json:"sinceMs"`
	Shapes []Shape                     `json:"shapes"`
	Usage  map[catalog.ID]*usage       `json:"usage"`
	Tables map[pinot.TableName]minutes `json:"tables"`
}

// Load takes in the file that an earlier Run saved, if there is one.
func (l *Log) Load(path string) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var file saved
	if err := json.Unmarshal(text, &file); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	defer l.lock()()
	l.since = file.Since
	maps.Copy(l.usage, file.Usage)
	maps.Copy(l.tables, file.Tables)
	for _, s := range slices.Backward(file.Shapes) {
		if len(s.Tables) > 0 {
			l.shapes.Add(s.key(), &s)
		}
	}
	return nil
}

// Run counts what is queued, and saves the Log every minute and when ctx ends.
func (l *Log) Run(ctx context.Context, path string, log *slog.Logger) {
	counting, saving := time.NewTicker(250*time.Millisecond), time.NewTicker(time.Minute)
	defer counting.Stop()
	defer saving.Stop()
	for warned, ended := false, false; !ended; {
		select {
		case <-counting.C:
			l.lock()()
			continue
		case <-saving.C:
		case <-ctx.Done():
			ended = true
		}
		err := l.save(path)
		if err != nil && !warned {
			log.Warn("cannot save the shapes of recent queries, so a restart will forget them; check --data-dir", "error", err)
		}
		warned = warned || err != nil
	}
}

// save replaces the file in one step, so that a crash leaves the old one.
func (l *Log) save(path string) error {
	text, err := l.encode()
	if text == nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// encode gives nothing if there has been no query since it last ran.
func (l *Log) encode() ([]byte, error) {
	defer l.lock()()
	if !l.unsaved {
		return nil, nil
	}
	l.unsaved = false
	views := l.views()
	if len(views.Views) > 0 { // an empty catalog may be one that has not been read yet
		maps.DeleteFunc(l.usage, func(id catalog.ID, _ *usage) bool { return views.View(id) == nil })
	}
	l.forgetIdleTables()
	return json.Marshal(saved{Since: l.since, Shapes: l.list(), Usage: l.usage, Tables: l.tables})
}
