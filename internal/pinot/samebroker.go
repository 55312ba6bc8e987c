package pinot

import "context"

// OnBroker is OnOneBroker for a broker that is known already.
func OnBroker(ctx context.Context, id BrokerID) context.Context {
	ctx = OnOneBroker(ctx)
	acceptsBroker(ctx, id) // the first to be offered is the one
	return ctx
}

// OnOtherBroker reports whether the queries under a context of OnOneBroker came from another broker.
func OnOtherBroker(ctx context.Context, id BrokerID) bool { return !acceptsBroker(ctx, id) }
