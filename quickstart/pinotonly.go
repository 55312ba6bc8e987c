package quickstart

import "context"

// With PinotOnly, the local Pinot has Pinot's usual ports, which the tutorial names.
const usualControllerPort, usualBrokerPort = 9000, 8099

// servePinot keeps Pinot and the demo's table until ctx ends.
func (d *demo) servePinot(ctx context.Context) error {
	d.say(`
Pinot has the table %s, and runs until you press Ctrl-C. To put Decant in front of it:
  decant serve --controller %s`, tableName, d.cluster.Controller)
	<-ctx.Done()
	return nil
}
