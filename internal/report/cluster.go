package report

import (
	"context"
	"fmt"
	"time"

	"decant/internal/pinot"
)

const (
	// reachTimeout is how long a service may take to answer before it counts as down.
	reachTimeout = 3 * time.Second
	// Reach is measured again after reachLife. A caller waits for that only if the last is older than reachTrusted.
	reachLife, reachTrusted = time.Second, 10 * time.Second
	// catalogPatience is how long the catalog may go unread before that counts as an outage.
	catalogPatience = 10 * time.Second
)

// Reach says which of Pinot's services answer.
func (r *Reporter) Reach(ctx context.Context) pinot.Reach {
	now := r.Now()
	r.reach.renew(&r.background, now, now.Add(-reachLife), func() pinot.Reach {
		ctx, cancel := context.WithTimeout(r.open, reachTimeout)
		defer cancel()
		return r.Client.Reach(ctx)
	})
	return r.reach.await(ctx, now.Add(-reachTrusted))
}

// Outage is a service that Decant needs and cannot reach. Anyone may read it, so it names no host or view.
type Outage struct {
	Service string `json:"service"`
	// Total says that nothing can stand in for the service.
	Total  bool   `json:"total"`
	Detail string `json:"detail"`
}

// Outages lists the causes that trouble all views at once.
func (r *Reporter) Outages(ctx context.Context) []Outage {
	return outagesOf(r.Reach(ctx), r.CatalogAge())
}

func outagesOf(reach pinot.Reach, catalogAge time.Duration) []Outage {
	outages := []Outage{}
	if !reach.Controller {
		outages = append(outages, Outage{"controller", true,
			"Pinot's controller does not answer. Views are not built or changed until it does, and queries are forwarded wherever a view cannot be confirmed fresh"})
	}
	switch {
	case reach.Brokers == 0 && !reach.Controller: // which would have named them
	case reach.Answering == 0:
		outages = append(outages, Outage{"broker", true,
			"No broker answers. Queries fail, nothing is built, and nobody's right to see a view can be checked"})
	case reach.Answering < reach.Brokers:
		outages = append(outages, Outage{"broker", false,
			fmt.Sprintf("Only %d of %d brokers can be reached. Queries go to those", reach.Answering, reach.Brokers)})
	}
	if catalogAge > catalogPatience {
		outages = append(outages, Outage{"catalog", true,
			fmt.Sprintf("The catalog in ZooKeeper has not been read for %v. Views are not built or changed until it is", catalogAge.Round(time.Second))})
	}
	return outages
}
