// Package uninstall is decant uninstall: it deletes a catalog, and the tables that hold its views.
//
// A table is deleted only on two proofs that Decant made it: it has the name of a storage table, and
// either its label names a catalog that is being removed or this catalog records it. Base tables, and
// what sinks have written, are never touched.
package uninstall

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/clock"
	"decant/internal/pinot"
)

// Word is what the user must say before anything is deleted.
const Word = "uninstall"

// Options are the flags of decant uninstall.
type Options struct {
	Confirm        string       `placeholder:"uninstall" help:"The word uninstall, in place of typing it at the prompt. With neither, the command only lists what it would delete."`
	DiscardHistory bool         `help:"Go on though a view has the property retention, and so may hold buckets that cannot be built again."`
	AlsoCatalog    []catalog.ID `placeholder:"ID" help:"Also delete the tables of another catalog, such as one that was lost; repeat for several."`

	Keyboard io.Reader `kong:"-"` // nil if nobody can be asked
	Out      io.Writer `kong:"-"`
}

// Removal is one run of decant uninstall.
type Removal struct {
	Options
	Client *pinot.Client
	// Catalog is nil if there is none. Place says where it is, or would be.
	Catalog *catalog.Catalog
	Place   string
	// Linger is how long an instance that still runs on the catalog takes to write to it again.
	// It is zero where none can be running.
	Linger time.Duration
}

func (r *Removal) say(format string, args ...any) { _, _ = fmt.Fprintf(r.Out, format+"\n", args...) }

// Run lists, asks and deletes. It can be run again after a failure.
func (r *Removal) Run(ctx context.Context) error {
	found, err := r.takeInventory(ctx)
	if err != nil {
		return fmt.Errorf("list the storage tables: %w", err)
	}
	defer r.listSpared(found)
	if r.Catalog == nil && len(found.doomed) == 0 {
		r.say("There is no catalog in %s, and nothing to delete.", r.Place)
		return nil
	}
	r.listDoomed(found)
	if err := r.checkHistory(found); err != nil {
		return err
	}
	if err := r.ask(); err != nil {
		return err
	}
	if err := r.dropViews(ctx); err != nil {
		return err
	}
	for _, table := range found.doomed {
		if err := r.Client.DeleteTable(ctx, table.name); err != nil {
			return fmt.Errorf("delete table %s: %w; run the command again to go on", table.name, err)
		}
		r.say("Deleted table %s.", table.name)
	}
	for _, name := range found.remnants {
		if err := r.Client.DeleteTable(ctx, name); err != nil {
			return fmt.Errorf("delete schema %s: %w; run the command again to go on", name, err)
		}
	}
	return r.eraseCatalog(ctx)
}

func (r *Removal) checkHistory(found *inventory) error {
	if r.DiscardHistory || !slices.ContainsFunc(found.doomed, func(t table) bool { return t.mayHoldHistory }) {
		return nil
	}
	return errors.New("nothing was deleted, since views with the property retention may hold buckets that cannot be built again; " +
		"copy what you need from them, and then add --discard-history")
}

func (r *Removal) ask() error {
	answer := r.Confirm
	if answer == "" && r.Keyboard != nil {
		_, _ = fmt.Fprintf(r.Out, "This cannot be undone. Type %s to go on: ", Word)
		answer, _ = bufio.NewReader(r.Keyboard).ReadString('\n') // what was not typed is no consent
	}
	if strings.TrimSpace(answer) != Word {
		return fmt.Errorf("nothing was deleted; to go on, add --confirm %s", Word)
	}
	return nil
}

// dropViews comes before the tables are deleted, so that no instance makes one again.
func (r *Removal) dropViews(ctx context.Context) error {
	if r.Catalog == nil {
		return nil
	}
	snapshot := r.Catalog.Snapshot()
	replacements := slices.DeleteFunc(slices.Clone(snapshot.Views), func(view *catalog.Entry) bool { return view.Replaces == "" })
	for _, view := range slices.Backward(slices.Concat(snapshot.InOrder(), replacements, snapshot.Tables)) {
		if err := r.Catalog.Drop(ctx, view.ID); err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return fmt.Errorf("drop view %s: %w", view.Name, err)
		}
	}
	return nil
}

func (r *Removal) eraseCatalog(ctx context.Context) error {
	if r.Catalog == nil {
		return nil
	}
	if err := r.Catalog.Erase(ctx); err != nil {
		return fmt.Errorf("delete the catalog: %w; stop every instance of Decant, and run the command again", err)
	}
	if r.Linger > 0 {
		if err := clock.Sleep(ctx, r.Linger); err != nil {
			return err
		}
		again, err := r.Catalog.Exists(ctx)
		if err != nil {
			return err
		}
		if again {
			return errors.New("an instance of Decant is still running, and has made an empty catalog; stop it, and run the command again")
		}
	}
	r.say("Deleted the catalog in %s.", r.Place)
	return nil
}
