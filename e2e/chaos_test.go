//go:build unix

package e2e

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// chaos is two instances on one catalog, in front of two brokers and two replicas.
type chaos struct {
	*ledger
	seed    uint64
	longest time.Duration // that a fault lasts
	view    string
	nodes   [2]*chaosNode
	brokers [2]*cable

	mu       sync.Mutex
	injected map[string]int
}

type chaosNode struct {
	*process
	zooKeeper, controller *cable
	away                  atomic.Bool  // a load balancer would send it nothing
	stops                 atomic.Int64 // how often it was ended
}

// TestChaos runs for DECANT_CHAOS_SECONDS. DECANT_SEED picks the order of its faults and changes.
func TestChaos(t *testing.T) {
	t.Parallel()
	length := time.Duration(numberFromEnv(t, "DECANT_CHAOS_SECONDS", 20)) * time.Second
	x := newChaos(t, uint64(numberFromEnv(t, "DECANT_SEED", 1)), length)
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var clients sync.WaitGroup
	for i := range uint64(16) {
		clients.Go(func() { x.client(ctx, x.random(100+i)) })
	}
	together(t, map[string]func(*testing.T){
		"changes":   func(t *testing.T) { x.changeData(ctx, t, x.random(0), time.Second+x.longest/10) },
		"instances": func(t *testing.T) { x.inject(ctx, t, x.random(1), x.instanceFaults()) },
		"network":   func(t *testing.T) { x.inject(ctx, t, x.random(2), x.networkFaults()) },
		"storage":   func(t *testing.T) { x.inject(ctx, t, x.random(3), x.storageFaults(ctx)) },
	})
	clients.Wait()
	t.Logf("Pinot %v, seed %d, %v; faults: %v", x.release, x.seed, length, x.injected)
	must(t, x.judge(t))

	for _, node := range x.nodes {
		node.awaitBuckets(t, x.view, chaosDays, 0)
		for _, query := range x.queries {
			node.settle(t, rewritten, "%s", query)
		}
	}
	x.nodes[0].awaitNoOrphans(t, x.view)
	x.nodes[1].exec(t, "DROP MATERIALIZED VIEW %s", x.view)
	x.awaitNoStorage(t, x.view)
}

func newChaos(t *testing.T, seed uint64, length time.Duration) *chaos {
	c := twinPinot(t)
	x := &chaos{
		ledger: newLedger(t, c.newReplicated(t, chaosDays)), seed: seed, longest: min(length/5, 45*time.Second),
		brokers: [2]*cable{newHTTPCable(t, c.brokers[0]), newHTTPCable(t, c.brokers[1])}, injected: map[string]int{},
	}
	zooKeeper := newCable(t, c.zooKeeper)
	for i, memory := range []string{"0", "64MiB"} {
		node := &chaosNode{zooKeeper: zooKeeper.another(t), controller: newHTTPCable(t, c.controller)}
		node.process = c.startProcess(t, "--controller="+node.controller.url(), "--zk="+node.zooKeeper.address,
			"--broker="+x.brokers[0].url(), "--broker="+x.brokers[1].url(), "--memory="+memory, "--part-grace=3s", "--verify=0.05")
		x.nodes[i] = node
	}
	x.view = x.nodes[0].build(t, "%s", x.hourlyDefinition())
	for _, node := range x.nodes {
		node.settle(t, rewritten, "%s", x.totals())
	}
	return x
}

func (x *chaos) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(x.seed, stream)) }

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}

// present picks an instance that is neither stopped nor paused, and says how often it has been ended.
func (x *chaos) present(random *rand.Rand) (node *chaosNode, stops int64) {
	for i := random.IntN(2); ; i = 1 - i {
		if stops := x.nodes[i].stops.Load(); !x.nodes[i].away.Load() {
			return x.nodes[i], stops
		}
	}
}

func (x *chaos) client(ctx context.Context, random *rand.Rand) {
	client := &http.Client{Transport: &http.Transport{}, Timeout: x.longest + time.Minute}
	defer client.CloseIdleConnections()
	for idle(ctx, upTo(random, 1500*time.Millisecond)) {
		node, stops := x.present(random)
		a := attempt{query: x.queries[random.IntN(len(x.queries))], began: time.Now()}
		a.reply, a.err = answers.Ask(context.WithoutCancel(ctx), client, node.QueryURL+"/query/sql", answers.Query{SQL: a.query})
		a.ended, a.interrupted = time.Now(), node.stops.Load() != stops
		x.note(a)
	}
}

// fault does its harm, and gives what ends it, if anything must.
type fault func(*testing.T, *rand.Rand) (end func())

// inject goes through faults one at a time, each round in a new order. Most are
// short, and a few outlast a lease, a session or a check of freshness.
func (x *chaos) inject(ctx context.Context, t *testing.T, random *rand.Rand, faults map[string]fault) {
	for names := slices.Sorted(maps.Keys(faults)); ; {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			share := random.Float64()
			lasts, rest := time.Second+time.Duration(share*share*share*float64(x.longest)), upTo(random, x.longest/time.Duration(len(names))*2)
			if !idle(ctx, rest) {
				return
			}
			t.Log(time.Now().Format("15:04:05.000"), name, lasts.Round(time.Millisecond))
			x.mu.Lock()
			x.injected[name]++
			x.mu.Unlock()
			if end := faults[name](t, random); end != nil {
				idle(ctx, lasts)
				end()
			}
		}
	}
}

func (x *chaos) instanceFaults() map[string]fault {
	stop := func(signal syscall.Signal) fault {
		return func(t *testing.T, random *rand.Rand) func() {
			node := x.nodes[random.IntN(2)]
			node.away.Store(true)
			node.stops.Add(1)
			node.signal(signal)
			if err := node.command.Wait(); err != nil && signal != syscall.SIGKILL {
				t.Errorf("after SIGTERM: %v", err)
			}
			return func() {
				node.launch(t)
				node.away.Store(false)
			}
		}
	}
	return map[string]fault{
		"instance killed": stop(syscall.SIGKILL), "instance terminated": stop(syscall.SIGTERM),
		"instance paused": func(_ *testing.T, random *rand.Rand) func() {
			node := x.nodes[random.IntN(2)]
			node.away.Store(true)
			resume := node.pause()
			return func() {
				resume()
				node.away.Store(false)
			}
		},
	}
}

func (x *chaos) networkFaults() map[string]fault {
	faults := map[string]fault{}
	for how, harm := range cableFaults {
		faults["a broker "+how] = func(_ *testing.T, random *rand.Rand) func() { return harm(x.brokers[random.IntN(2)]) }
		for what, cables := range map[string][2]*cable{
			"ZooKeeper ": {x.nodes[0].zooKeeper, x.nodes[1].zooKeeper}, "controller ": {x.nodes[0].controller, x.nodes[1].controller},
		} {
			faults[what+how] = func(_ *testing.T, random *rand.Rand) func() {
				if i := random.IntN(4); i < 2 { // for one instance alone
					return harm(cables[i])
				}
				first, second := harm(cables[0]), harm(cables[1])
				return func() { first(); second() }
			}
		}
	}
	return faults
}

func (x *chaos) storageFaults(running context.Context) map[string]fault {
	byHand := func(harm func(context.Context, pinot.TableName, *rand.Rand) error) fault {
		return func(t *testing.T, random *rand.Rand) func() {
			tables, _ := x.storageNames(t, x.view)
			for _, table := range tables {
				if err := harm(t.Context(), table, random); err != nil {
					t.Log(err) // Decant may be deleting it too
				}
			}
			return func() {} // time to heal
		}
	}
	statements := func(formats ...string) fault {
		return func(t *testing.T, random *rand.Rand) func() {
			for _, format := range formats {
				try := func() error {
					node, _ := x.present(random)
					return node.try(t, format, x.view)
				}
				err := try()
				for err != nil && idle(running, 500*time.Millisecond) { // other faults may be in its way for long
					err = try()
				}
				if err != nil {
					eventually(t, try)
				}
			}
			return func() {}
		}
	}
	return map[string]fault{
		"table deleted": byHand(func(ctx context.Context, table pinot.TableName, _ *rand.Rand) error {
			return x.stream.client.DeleteTable(ctx, table)
		}),
		"part deleted": byHand(func(ctx context.Context, table pinot.TableName, random *rand.Rand) error {
			parts, err := x.stream.client.SegmentNames(ctx, table, pinot.Offline)
			if len(parts) == 0 {
				return err
			}
			return x.stream.client.DeleteSegment(ctx, table, parts[random.IntN(len(parts))])
		}),
		"view created again": statements("DROP MATERIALIZED VIEW IF EXISTS %s", "CREATE MATERIALIZED VIEW IF NOT EXISTS %s "+x.hourlyDefinition()),
		"replica lagging": func(*testing.T, *rand.Rand) func() {
			catchUp := x.twins.lag()
			time.AfterFunc(10*time.Second, catchUp)
			return catchUp
		},
	}
}
