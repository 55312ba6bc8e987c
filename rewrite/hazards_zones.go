package rewrite

import (
	"slices"
	"strings"

	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Pinot carries the rules of time zones as they were at its release, and Decant has later ones. Where they
// differ, the two would begin a day at different times. The lists are of the zones whose offsets differ at
// some time from 2000 to 2030.
var (
	// zonesUnlikeAnyRelease differ in Pinot 1.5.1.
	zonesUnlikeAnyRelease = strings.Fields(`Asia/Dacca Asia/Dhaka Europe/Chisinau Europe/Tiraspol`)

	// zonesUnlikeOldReleases differ in Pinot 0.11.0.
	zonesUnlikeOldReleases = strings.Fields(`Africa/Cairo Africa/Casablanca Africa/El_Aaiun Africa/Juba
		America/Asuncion America/Bahia_Banderas America/Chihuahua America/Dawson America/Godthab America/Mazatlan
		America/Merida America/Mexico_City America/Monterrey America/Nuuk America/Ojinaga America/Rainy_River America/Santiago
		America/Scoresbysund America/Whitehorse Antarctica/Casey Antarctica/Macquarie Antarctica/Vostok
		Asia/Almaty Asia/Amman Asia/Choibalsan Asia/Damascus Asia/Gaza Asia/Hebron Asia/Qostanay Asia/Tehran
		Canada/Yukon Chile/Continental Chile/EasterIsland Europe/Volgograd Mexico/BajaSur Mexico/General
		Pacific/Apia Pacific/Easter Pacific/Fiji`)
)

// checkZoneIn refuses a text, such as tz(Africa/Cairo), that names a zone whose rules Pinot may not share.
func (q *prepared) checkZoneIn(text string) error {
	if !strings.Contains(text, "/") {
		return nil
	}
	zones := zonesUnlikeAnyRelease
	if q.has(quirk.HasOldZoneRules) {
		zones = slices.Concat(zones, zonesUnlikeOldReleases)
	}
	for _, zone := range zones {
		if strings.Contains(text, zone) {
			return reason.TimeFilterInexact.Errorf("Pinot %v may have other rules for the time zone %s than Decant", q.table.Settings.Release, zone)
		}
	}
	return nil
}

// checkZones looks at the arguments of functions, and so leaves alone a filter on a column that holds names of zones.
func (q *prepared) checkZones() (err error) {
	sql.Walk(q.Select, sql.Visitor{Expr: func(e sql.Expr) {
		call, isCall := e.(*sql.Call)
		for i := 0; isCall && err == nil && i < len(call.Args); i++ {
			if literal, ok := call.Args[i].(*sql.Literal); ok {
				err = q.checkZoneIn(literal.Text)
			}
		}
	}})
	return err
}
