package define

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"decant/catalog"
	"decant/internal/quirk"
	"decant/internal/sql"
)

// The properties that compiling reads itself.
const (
	timeColumnProperty = "timeColumnName"
	bucketProperty     = "bucketTimePeriod"
	nullsProperty      = "nullHandlingEnabled"
	tenantProperty     = "serverTenant"
)

// RetentionProperty gives a view's buckets a lifetime of their own.
const RetentionProperty = "retention"

type property struct {
	// set checks a value and puts it into the view. It is nil for a property that
	// is kept for compatibility and has no effect.
	set       func(view *catalog.View, value string) error
	alterable bool
}

var properties = map[string]property{
	timeColumnProperty:    {set: func(*catalog.View, string) error { return nil }},
	bucketProperty:        {set: func(_ *catalog.View, value string) error { return period(new(time.Duration), value) }},
	nullsProperty:         {set: func(v *catalog.View, value string) error { return flag(&v.NullHandling, value, true) }},
	catalog.SplitProperty: {set: func(_ *catalog.View, value string) error { return flag(new(bool), value, true) }},
	"replication": {set: func(v *catalog.View, value string) error {
		v.Storage.Config.Segments.Replication = value
		return whole(new(int), value, 1, 1000)
	}},
	"brokerTenant": {set: func(v *catalog.View, value string) error { v.Storage.Config.Tenants.Broker = value; return nil }},
	tenantProperty: {set: func(v *catalog.View, value string) error { v.Storage.Config.Tenants.Server = value; return nil }},

	catalog.AutomaticProperty: {set: func(v *catalog.View, value string) error { return flag(&v.Policy.OnTrial, value, true) }},

	"bufferTimePeriod": {func(v *catalog.View, value string) error { return period(&v.Policy.Buffer, value) }, true},
	"maxStaleness":     {func(v *catalog.View, value string) error { return period(&v.Policy.MaxStaleness, value) }, true},
	RetentionProperty:  {func(v *catalog.View, value string) error { return period(&v.Policy.Retention, value) }, true},
	"rewriteEnabled":   {func(v *catalog.View, value string) error { return flag(&v.Policy.RewriteDisabled, value, false) }, true},
	"maxTasksPerBatch": {func(v *catalog.View, value string) error { return whole(&v.Policy.MaxBuilds, value, 1, 1000) }, true},
	"maxWorkingRows":   {func(v *catalog.View, value string) error { return whole(&v.Policy.MaxWorkingRows, value, 1, 1<<31-1) }, true},
	"maxNumRecordsPerSegment": {func(v *catalog.View, value string) error {
		return whole(&v.Policy.MaxPartRows, value, 1, 1<<31-1)
	}, true},
	"stalenessThresholdMs": {func(v *catalog.View, value string) error {
		var millis int
		err := whole(&millis, value, 0, 1<<43)
		v.Policy.StalenessThreshold = time.Duration(millis) * time.Millisecond
		return err
	}, true},

	"taskMode": {alterable: true},
	"timeType": {alterable: true},
}

var propertySynonyms = map[string]string{"timecolumn": timeColumnProperty, "enablenullhandling": nullsProperty}

// Properties lists the names of the properties that a view may have.
func Properties() []string { return slices.Sorted(maps.Keys(properties)) }

func period(into *time.Duration, value string) (err error) {
	if value == "0" {
		*into = 0
		return nil
	}
	*into, err = sql.ParsePeriod(value)
	return err
}

// flag sets into to whether the value is when.
func flag(into *bool, value string, when bool) error {
	if !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
		return errors.New("write 'true' or 'false'")
	}
	*into = strings.EqualFold(value, strconv.FormatBool(when))
	return nil
}

func whole(into *int, value string, least, most int) (err error) {
	*into, err = strconv.Atoi(value)
	if err != nil || *into < least || *into > most {
		return errors.New("write a whole number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most))
	}
	return nil
}

// propertyName gives the usual spelling of a key.
func propertyName(key string) (string, error) {
	folded := strings.TrimPrefix(strings.ToLower(key), "task.materializedviewtask.")
	if name, ok := propertySynonyms[folded]; ok {
		return name, nil
	}
	names := Properties()
	for _, name := range names {
		if strings.EqualFold(name, folded) {
			return name, nil
		}
	}
	if folded == "schedule" {
		return "", invalid("the property %q is not supported; write a REFRESH clause", key)
	}
	near := nearest(folded, names)
	if near != "" {
		return "", invalid("unknown property %q; did you mean %q?", key, near)
	}
	return "", invalid("unknown property %q; the properties are %s", key, strings.Join(names, ", "))
}

// setProperties applies properties, and warns of those that have no effect.
func setProperties(view *catalog.View, given []sql.Property, altering bool) (warnings []string, err error) {
	seen := map[string]bool{}
	for _, p := range given {
		name, err := propertyName(p.Key)
		known := properties[name]
		switch {
		case err != nil:
			return nil, err
		case seen[name]:
			return nil, invalid("the property %s is given twice; keep one", name)
		case altering && !known.alterable:
			return nil, invalid("the property %s cannot be altered; use CREATE OR REPLACE", name)
		case known.set == nil:
			warnings = append(warnings, "the property "+name+" has no effect")
		default:
			if err := known.set(view, p.Value); err != nil {
				return nil, invalid("the property %s cannot be %q: %v", name, p.Value, err)
			}
		}
		seen[name] = true
		view.Properties[name] = p.Value
	}
	if view.Policy.Buffer > 0 && altering && view.Time == nil {
		return nil, errBufferWithoutTime
	}
	if view.Policy.Retention > 0 && altering && view.Time == nil {
		return nil, errRetentionWithoutTime
	}
	return warnings, nil
}

var errRetentionWithoutTime = invalid("retention needs a view that is divided by time; leave it out, or group by a time such as DATETRUNC('DAY', column)")

var errBufferWithoutTime = invalid("bufferTimePeriod needs a time key; leave it out, or group by a time such as DATETRUNC('DAY', column)")

// AlterProperties gives a view new values for properties that can be altered.
func AlterProperties(view *catalog.View, given []sql.Property) error {
	view.Properties = maps.Clone(view.Properties)
	_, err := setProperties(view, given, true)
	return err
}

// nearest finds the name that a word is likely a slip for, or gives nothing.
func nearest(word string, names []string) string {
	best := ""
	least := len(word)/3 + 1
	for _, name := range names {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		if distance < least {
			best = name
			least = distance
		}
	}
	return best
}

func (c *compiler) readProperties() error {
	config := &c.view.Storage.Config
	config.Tenants = c.base.Configs[0].Tenants
	config.Segments.Replication = strconv.Itoa(c.base.Replicas())
	if c.target.Views != nil && c.target.Views.ReadsNulls(&catalog.View{WholeInputs: InputNames(c.target.Inputs)}) {
		c.view.NullHandling = true
	}
	given := c.statement.Properties
	tenant := c.statement.Cluster.Text
	if tenant != "" {
		given = append(slices.Clone(given), sql.Property{Key: tenantProperty, Value: tenant})
	}
	warnings, err := setProperties(c.view, given, false)
	if err != nil {
		return err
	}
	c.warnings = append(c.warnings, warnings...)
	if c.view.NullHandling {
		c.view.Properties[nullsProperty] = "true"
		release := c.target.Settings.Release
		if release.Has(quirk.UnsoundNullHandling) {
			return invalid("null handling in Pinot %v is unsound; leave out %s", release, nullsProperty)
		}
	}
	for _, config := range c.base.Configs {
		if len(config.Query.Overrides) > 0 {
			return invalid("table %s has an expressionOverrideMap, which changes what its queries mean; views do not support that", c.base.Name)
		}
	}
	return nil
}
