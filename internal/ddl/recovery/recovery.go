// Package recovery lets a catalog that is lost or behind be made again from Pinot. It
// labels each storage table with the statements that make its view, and is decant
// recover, which runs those statements again or purges the tables.
//
// Pinot holds no fingerprints, so a restored view gets a new table and is built anew.
// Restoring deletes nothing of the catalog that it restores from; only purging does.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/ddl"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/storage"
	"decant/refresh"
)

// Options are the flags of decant recover.
type Options struct {
	From  catalog.ID `placeholder:"ID" help:"The catalog whose storage tables to restore or purge. By default, the one that this catalog lost or is behind."`
	Purge bool       `help:"Delete those tables, and the parts that no bucket names, in place of restoring their views."`

	DiscardHistory bool `help:"Go on though a view has the property retention, and so may hold buckets that cannot be built again."`
}

// Recovery is one run of decant recover.
type Recovery struct {
	Options
	Client     *pinot.Client
	Catalog    *catalog.Catalog
	Refresher  *refresh.Refresher
	Statements *ddl.Executor
	Caller     pinot.Identity // who runs the statements
	Out        io.Writer
}

func (r *Recovery) say(format string, args ...any) { _, _ = fmt.Fprintf(r.Out, format+"\n", args...) }

// Run restores or purges. It can be run again after a failure.
func (r *Recovery) Run(ctx context.Context) error {
	findings, err := r.Refresher.Storage.Auditor.Audit(ctx)
	if err != nil {
		return fmt.Errorf("read the storage tables: %w", err)
	}
	source, err := r.chooseSource(findings)
	if err != nil {
		return err
	}
	behind := r.Catalog.Standing() == catalog.Behind
	tables := ownedBy(findings.Others, source)
	if err := r.checkHistory(tables, findings, behind); err != nil {
		return err
	}
	if behind {
		if err := r.takeOver(ctx, findings.Own); err != nil {
			return err
		}
	}
	switch {
	case r.Purge:
		err = r.purge(ctx, tables, findings.Leftovers)
	case behind || len(tables) > 0:
		err = r.restore(ctx, tables, findings.Own, behind)
		r.say("The tables and parts of catalog %[1]s are untouched. To delete them, once no Decant needs them, run this command again and add: --purge --from %[1]s", source)
	default:
		r.say("The catalog is current; there is nothing to restore.")
	}
	if source == "" && len(findings.Others) > 0 {
		r.say("Pinot also holds these catalogs' views, which --from selects:\n%s", listCatalogs(findings.Others))
	}
	return err
}

// checkHistory refuses to go on unasked if one of the tables that would be built anew, or
// deleted from, is of a view that may outlive its base table's rows.
func (r *Recovery) checkHistory(others []storage.Table, findings *storage.Findings, behind bool) error {
	tables := slices.Clone(others)
	for _, table := range findings.Own {
		if behind || r.Purge && len(findings.Leftovers[table.Name]) > 0 {
			tables = append(tables, table)
		}
	}
	var names []string
	for _, table := range tables {
		if HasRetention(table.Label) {
			names = append(names, string(table.Name))
		}
	}
	if len(names) == 0 || r.DiscardHistory {
		return nil
	}
	return fmt.Errorf("these tables are of views with the property retention, and may hold buckets that cannot be built again: %s; "+
		"a restored view lacks those, and purging deletes them; copy what you need from the tables, and then add --discard-history", strings.Join(names, ", "))
}

// HasRetention reports whether a label is that of a view with the property retention.
func HasRetention(label catalog.Label) bool {
	statements, err := parseLabel(label)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(statements[0].(*sql.CreateView).Properties, func(property sql.Property) bool {
		period, _ := sql.ParsePeriod(property.Value) // '0' is no period, and means none
		return property.Key == define.RetentionProperty && period > 0
	})
}

func ownedBy(tables []storage.Table, owner catalog.ID) []storage.Table {
	return slices.DeleteFunc(slices.Clone(tables), func(table storage.Table) bool { return table.Owner != owner })
}

// chooseSource gives the catalog to restore from or to purge, or nothing if this one is
// current. It never picks one for purging that may be another Decant's.
func (r *Recovery) chooseSource(findings *storage.Findings) (catalog.ID, error) {
	standing := r.Catalog.Standing()
	if r.From != "" {
		// Purging what a recovery left may find parts and no table.
		if len(ownedBy(findings.Others, r.From)) == 0 && !r.Purge && standing != catalog.Behind {
			return "", fmt.Errorf("no storage table belongs to catalog %s and not to this one\n%s", r.From, listCatalogs(findings.Others))
		}
		return r.From, nil
	}
	candidates := slices.Clone(findings.Others)
	switch standing {
	case catalog.Current:
		return "", nil
	case catalog.Behind:
		for _, table := range findings.Own {
			if table.TakenFrom(r.Catalog.ID()) {
				return table.Owner, nil
			}
		}
		return r.Catalog.ID(), nil
	case catalog.Lost:
		candidates = slices.DeleteFunc(candidates, func(table storage.Table) bool { return !table.Home.Same(r.Catalog.Home) })
	case catalog.Unproven:
	}
	sole := len(ownedBy(candidates, candidates[0].Owner)) == len(candidates)
	if !sole || r.Purge {
		return "", errors.New("say with --from which catalog is meant, since another Decant may be running on it:\n" + listCatalogs(candidates))
	}
	return candidates[0].Owner, nil
}

// listCatalogs describes the owners of some tables, one to a line.
func listCatalogs(tables []storage.Table) string {
	lines := map[catalog.ID]string{}
	for _, table := range tables {
		if lines[table.Owner] == "" {
			lines[table.Owner] = fmt.Sprintf("  %s, kept in %v:", table.Owner, table.Home)
		}
		lines[table.Owner] += " " + string(table.Name)
	}
	return strings.Join(slices.Sorted(maps.Values(lines)), "\n")
}

// takeOver parts the catalog from its later copy. It takes a new id and puts that on
// its views' tables, so the other's tables and parts become another catalog's, and a
// Decant that still runs on the other finds itself behind.
func (r *Recovery) takeOver(ctx context.Context, own []storage.Table) error {
	if err := r.Catalog.RenewID(ctx); err != nil {
		return err
	}
	for _, table := range own {
		view := r.Catalog.Snapshot().Storing(table.Name)
		if view == nil {
			continue
		}
		config := view.Storage.Config
		config.Metadata.Custom = map[string]string{catalog.OwnerSetting: string(r.Catalog.ID())}
		if err := r.Client.SetCustom(ctx, config); err != nil {
			return fmt.Errorf("take over table %s: %w", table.Name, err)
		}
	}
	r.say("The catalog was behind. It is catalog %s from here on.", r.Catalog.ID())
	_, err := r.Refresher.Storage.Auditor.Audit(ctx)
	return err
}

// purge deletes other catalogs' tables, and the leftover parts of this one's.
func (r *Recovery) purge(ctx context.Context, tables []storage.Table, leftovers map[pinot.TableName][]string) error {
	deleted := 0
	for _, table := range tables {
		if err := r.Client.DeleteTable(ctx, table.Name); err != nil {
			return err
		}
		r.say("Deleted table %s.", table.Name)
		deleted++
	}
	for _, table := range slices.Sorted(maps.Keys(leftovers)) {
		for _, part := range leftovers[table] {
			if err := r.Client.DeleteSegment(ctx, table, part); err != nil {
				return err
			}
			r.say("Deleted part %s of table %s.", part, table)
			deleted++
		}
	}
	if deleted == 0 {
		r.say("There is nothing to purge.")
	}
	return nil
}
