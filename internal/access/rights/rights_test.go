package rights_test

import (
	"fmt"
	"strings"
	"testing"

	"decant/internal/access/rights/rightstest"
	"decant/internal/pinot"
	"decant/internal/refusal"
)

func TestRightsOverATable(t *testing.T) {
	guard := rightstest.New(t, nil)
	for _, test := range []struct {
		user               rightstest.User
		table              pinot.TableName
		see, read, publish refusal.Kind
	}{
		{user: rightstest.Reader, table: "open"},
		{rightstest.Reader, "secret", refusal.Forbidden, refusal.Forbidden, refusal.Forbidden},
		{rightstest.Filtered, "open", refusal.Forbidden, refusal.Forbidden, refusal.Forbidden},
		{rightstest.Stranger, "open", refusal.Unauthenticated, refusal.Unauthenticated, refusal.Unauthenticated},
		// An empty table shows no row filter, though rows to come may be under one.
		{user: rightstest.Filtered, table: "empty", publish: refusal.Invalid},
	} {
		caller, ctx := guard.Of(test.user.Identity()), t.Context()
		got := [3]refusal.Kind{refusal.KindOf(caller.MaySee(ctx, test.table)), refusal.KindOf(caller.MayRead(ctx, test.table)), refusal.KindOf(caller.MayPublish(ctx, test.table))}
		if got != [3]refusal.Kind{test.see, test.read, test.publish} {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestAViewIsSeenOnlyWithAllItsTables(t *testing.T) {
	guard := rightstest.New(t, nil)
	rightstest.AddView(t, guard, "of_open", "open")
	rightstest.AddView(t, guard, "of_secret", "secret")
	rightstest.AddPlainView(t, guard, "stacked", "of_secret")
	for user, want := range map[rightstest.User]string{rightstest.Admin: "[of_open of_secret stacked]", rightstest.Reader: "[of_open]", rightstest.Filtered: "[]"} {
		views, err := guard.Of(user.Identity()).Visible(t.Context(), guard.Catalog.Snapshot().InOrder())
		var names []pinot.TableName
		for _, view := range views {
			names = append(names, view.Name)
		}
		if err != nil || fmt.Sprint(names) != want {
			t.Errorf("%s sees %v (%v), want %s", user, names, err, want)
		}
	}
	// What else has a name is told only to one who may see it.
	for name, want := range map[pinot.TableName]string{"OPEN": "is a table", "secret": "does not exist", "stacked": "right to read", "of_open": "Update right"} {
		_, err := guard.Of(rightstest.Reader.Identity()).FindToChange(t.Context(), name, pinot.MayUpdate)
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
