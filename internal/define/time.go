package define

import (
	"strings"
	"time"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// findTime picks the key that divides the view's time: the one that the user
// names, or else the finest, preferring the table's own time column.
func (c *compiler) findTime() error {
	if name, named := c.view.Properties[timeColumnProperty]; named {
		return c.useTime(name)
	}
	for i := range c.view.Keys {
		found, _ := c.timeOf(i, false)
		if found != nil && (c.view.Time == nil || c.better(found, c.view.Time)) {
			c.view.Time = found
		}
	}
	column := c.timeColumn()
	if column != nil {
		c.view.Properties[timeColumnProperty] = column.Name
	}
	return nil
}

func (c *compiler) useTime(name string) error {
	column := c.view.Column(name)
	if column == nil {
		return invalid("%s is %q, but the view has no such column; name one of its outputs", timeColumnProperty, name)
	}
	key := rel.IndexOf(c.view.KeyExprs(), column.Expr.Expr)
	if key >= 0 {
		c.view.Time, _ = c.timeOf(key, true)
	}
	if c.view.Time == nil {
		return invalid("%s is %q, but %v does not divide time into steps; group by a time such as DATETRUNC('DAY', column)",
			timeColumnProperty, name, column.Expr)
	}
	return nil
}

func (c *compiler) better(a, b *catalog.Time) bool {
	own := c.base.TimeColumn()
	if (a.Column.Name == own) != (b.Column.Name == own) {
		return a.Column.Name == own
	}
	return c.finer(a, b)
}

func (c *compiler) finer(a, b *catalog.Time) bool {
	return a.Grain.Step(c.target.Now).Length() < b.Grain.Step(c.target.Now).Length()
}

// timeColumn is the output that shows the time key, if one does.
func (c *compiler) timeColumn() *catalog.Column {
	if name, named := c.view.Properties[timeColumnProperty]; named {
		return c.view.Column(name)
	}
	for i, column := range c.view.Columns {
		if c.view.Time != nil && rel.IndexOf(c.view.KeyExprs(), column.Expr.Expr) == c.view.Time.Key {
			return &c.view.Columns[i]
		}
	}
	return nil
}

// timeOf reads a key as a division of time, and says whether its values are epoch
// milliseconds.
func (c *compiler) timeOf(key int, named bool) (found *catalog.Time, instants bool) {
	e := c.view.Keys[key].Expr.Expr
	columns := rel.Columns(e)
	if len(columns) != 1 {
		return nil, false
	}
	field, _ := c.base.Schema.Field(columns[0])
	found, instants = c.readTime(e, field, named)
	if found != nil {
		found.Key = key
	}
	return found, instants
}

// readTime is timeOf for any expression of one field.
func (c *compiler) readTime(e sql.Expr, field pinot.Field, named bool) (found *catalog.Time, instants bool) {
	for _, column := range readings(field, named || callsTimeFunction(e)) {
		clock, ok := column.Clock(e, timeexpr.Dialect{Zone: c.target.Settings.Zone})
		if !ok || !clock.Distinct() {
			continue
		}
		if clock.Grain.Whole() { // the column itself, in units under a millisecond
			clock.Grain = column.Resolution()
		}
		return &catalog.Time{Column: column, Grain: clock.Grain}, clock.Instant()
	}
	return nil, false
}

// readings lists how a field may hold time. A number that the schema gives no
// format is tried in each unit, if the definition treats it as a time.
func readings(field pinot.Field, treatedAsTime bool) []timeexpr.Column {
	column, err := timeexpr.ColumnOf(field)
	if err == nil {
		return []timeexpr.Column{column}
	}
	var columns []timeexpr.Column
	if treatedAsTime && field.Format == "" && field.Type.Integral() {
		for _, unit := range []time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, 24 * time.Hour, time.Microsecond, time.Nanosecond} {
			columns = append(columns, timeexpr.Column{Name: field.Name, Type: field.Type, Unit: pinot.Unit(unit)})
		}
	}
	return columns
}

func callsTimeFunction(e sql.Expr) bool {
	return sql.Find(e, func(e sql.Expr) bool {
		call, ok := e.(*sql.Call)
		return ok && (strings.Contains(call.Func(), "time") || strings.Contains(call.Func(), "epoch") || call.Func() == "datetrunc")
	}) != nil
}

// findBucket divides the view's time into buckets.
func (c *compiler) findBucket() error {
	if c.view.Time == nil {
		return c.checkOneBucket()
	}
	bucket, err := c.bucketOf(c.view.Time.Grain)
	if err != nil {
		return err
	}
	c.view.Bucket = bucket
	c.view.Horizon = c.view.HorizonAt(c.target.Now.Time())
	if !c.view.HasStates() {
		c.view.Time.Grain = bucket // Stored rows record only their bucket's time.
	}
	return nil
}

// checkOneBucket refuses the properties that need a view to be divided by time.
func (c *compiler) checkOneBucket() error {
	_, sized := c.view.Properties[bucketProperty]
	buffered := c.view.Policy.Buffer > 0
	switch {
	case c.view.Division != "" && (sized || buffered):
		return invalid("the view is one bucket, because %s; leave out %s and bufferTimePeriod", c.view.Division, bucketProperty)
	case c.view.Policy.Retention > 0:
		return errRetentionWithoutTime
	case buffered:
		return errBufferWithoutTime
	case sized:
		return invalid("%s needs a time key; leave it out, or group by a time such as DATETRUNC('DAY', column)", bucketProperty)
	}
	return nil
}

// bucketOf gives the bucket that the user sets, or else the fewest whole grains that make a day.
func (c *compiler) bucketOf(grain timerange.Grain) (timerange.Grain, error) {
	text, given := c.view.Properties[bucketProperty]
	bucket := grain
	switch {
	case grain.Months > 0 && given:
		return bucket, invalid("the grain of %v does not divide a bucket of %s; leave out %s to have one grain in each bucket", grain, text, bucketProperty)
	case grain.Months > 0:
	case given:
		period, _ := sql.ParsePeriod(text) // It was checked with the other properties.
		bucket.Width = timerange.Span(period / time.Millisecond)
		if period <= 0 || bucket.Width%grain.Width != 0 {
			return bucket, invalid("the grain of %v does not divide a bucket of %s; set %s to a whole number of grains, or leave it out", grain, text, bucketProperty)
		}
		if present := bucket.Step(c.view.Created); present.Intersect(timeexpr.Storable) != present {
			return bucket, invalid("a bucket of %s reaches outside %v, so it could not be built; set a shorter %s", text, timeexpr.Storable, bucketProperty)
		}
	default:
		bucket.Width = (timerange.Day + grain.Width - 1) / grain.Width * grain.Width
		if bucket.Width%timerange.Second == 0 {
			c.view.Properties[bucketProperty] = sql.FormatPeriod(time.Duration(bucket.Width) * time.Millisecond)
		}
	}
	return bucket, nil
}
