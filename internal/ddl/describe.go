package ddl

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/report"
	"decant/internal/sql"
)

// description is the lines of DESCRIBE.
type description []statement.Fact

func (d *description) add(section, name, value string) {
	*d = append(*d, statement.Fact{Section: section, Name: name, Value: value})
}

// describe lists a view's columns, how it stands, its recent builds, and what it depends on and feeds.
func (x *Executor) describe(ctx context.Context, request statement.Request, s *sql.Describe) (*statement.Result, error) {
	name, err := resolve(s.Name, request.Database)
	if err != nil {
		return nil, err
	}
	named, caller := x.Catalog.Snapshot().Object(name), x.Rights.Of(request.Caller)
	view, err := caller.FindKind(ctx, name, named != nil && named.Plain)
	if err != nil {
		return nil, err
	}
	visible, err := caller.Everything(ctx)
	if err != nil {
		return nil, err
	}

	var d description
	d.addColumns(view)
	if !view.Plain {
		d.addReport(x.Reports.View(ctx, view))
	}
	d.addLineage(x.Reports.Lineage(ctx, visible, view), view)

	result := about(operation("DESCRIBE", view.Plain), view.Name, "Described %s %s.", kind(view.Plain), view.Name)
	result.Reply.Description = d
	result.Columns, result.Rows = []string{"section", "name", "value"}, nil
	for _, fact := range d {
		result.Rows = append(result.Rows, []pinot.Value{pinot.Text(fact.Section), pinot.Text(fact.Name), pinot.Text(fact.Value)})
	}
	return result, nil
}

func (d *description) addColumns(view *catalog.Entry) {
	columns := view.Columns
	if len(view.Outputs) > 0 {
		columns = view.Outputs
	}
	for _, column := range columns {
		d.add("column", column.Name, string(column.Type))
	}
}

func (d *description) addReport(view *report.View) {
	if len(view.Findings) == 0 {
		d.add("state", string(view.State), "")
	}
	for _, finding := range view.Findings {
		d.add("state", string(finding.State), finding.Detail)
	}
	for _, figure := range figures {
		switch value := figure.of(view); {
		case figure.name == "state" || figure.name == "detail": // which the lines above give in full
		case value.Kind() == pinot.WholeKind:
			d.add("figure", figure.name, strconv.FormatInt(value.Int(), 10))
		case value.Kind() == pinot.TextKind:
			d.add("figure", figure.name, value.Text())
		default:
			d.add("figure", figure.name, "unknown")
		}
	}
	for _, build := range view.Builds {
		outcome := fmt.Sprintf("%s in %v", english.Plural(build.Buckets, "bucket", ""), time.Duration(build.Took)*time.Millisecond)
		if build.Error != "" {
			outcome += "; failed: " + build.Error
		}
		d.add("build", build.Began.String(), outcome)
	}
}

// addLineage lists what comes before the view in its lineage as read, and what comes after as readers.
func (d *description) addLineage(lineage report.Lineage, view *catalog.Entry) {
	own := slices.IndexFunc(lineage, func(node report.Node) bool { return node.Is(view) })
	for i, node := range lineage {
		if i < own {
			d.add("reads", node.Name, string(node.Kind))
		} else if i > own {
			d.add("readBy", node.Name, string(node.Kind))
		}
	}
}
