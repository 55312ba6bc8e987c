package exec

import (
	"context"
	"fmt"
	"sync"
	"time"

	"decant/internal/pinot"
	"decant/internal/reason"
)

// DefaultBudget is the memory that all running plans share.
const DefaultBudget pinot.ByteSize = 384 << 20

// errNoMemory says that the plan might fit if it ran alone.
var errNoMemory = reason.MemoryBusy.Errorf("other plans hold the memory that this one needs")

// errTooLarge says that the plan can never fit.
var errTooLarge = fmt.Errorf("%w: they are too large for the memory of plans", pinot.ErrGroupsLost)

// budget shares out memory among plans. It is no queue: a small plan starts at once while
// large ones wait, and large ones leave an eighth of the budget free for it.
type budget struct {
	size pinot.ByteSize

	mu    sync.Mutex
	used  pinot.ByteSize
	freed chan struct{} // closed when memory is given back; nil while no plan waits
}

// largest is the most that one plan may hold.
func (b *budget) largest() pinot.ByteSize { return b.size - b.size/8 }

// take gives more to an account that holds some, if there is room. The lock must be held.
func (b *budget) take(held, more pinot.ByteSize) bool {
	limit := b.largest()
	if small := held+more <= b.size/64; small {
		limit = b.size
	}
	if b.used+more > limit {
		return false
	}
	b.used += more
	return true
}

// open makes an account that holds what a plan is expected to need. It waits for that
// memory until patience runs out, and asks anew what is expected each time that it wakes.
func (b *budget) open(ctx context.Context, patience time.Duration, expected func() pinot.ByteSize) (*account, error) {
	var giveUp <-chan time.Time
	for {
		size := min(expected(), b.largest())
		freed := b.takeOrWatch(size)
		if freed == nil {
			return &account{budget: b, held: size, users: 1}, nil
		}
		if giveUp == nil {
			giveUp = time.After(patience)
		}
		select {
		case <-freed:
		case <-giveUp:
			return nil, errNoMemory
		case <-ctx.Done():
			return nil, errNoMemory
		}
	}
}

// takeOrWatch gives nil if it took the memory, or else a channel that closes when some is freed.
func (b *budget) takeOrWatch(size pinot.ByteSize) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.take(0, size) {
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

// account is one plan's memory. Its fields are under the budget's lock.
type account struct {
	budget  *budget
	held    pinot.ByteSize // taken from the budget
	needed  pinot.ByteSize // asked for so far, a refused charge included
	dropped pinot.ByteSize // what was in use before a restart
	users   int
}

// charge never waits, since plans that each held some and waited for more would all stall.
func (a *account) charge(size pinot.ByteSize) error {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.needed += size
	switch {
	case a.needed <= a.held:
		return nil
	case a.needed > b.largest():
		return errTooLarge
	case !b.take(a.held, a.needed-a.held):
		return errNoMemory
	}
	a.held = a.needed
	return nil
}

// restart is for a plan that has dropped all that it was charged for. It keeps what it holds.
func (a *account) restart() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.dropped = min(a.needed, a.held)
	a.needed = 0
}

// need is the most memory that the plan has asked for at once.
func (a *account) need() pinot.ByteSize {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return max(a.needed, a.dropped)
}

// share keeps the account open for work that may outlast its plan, until that work closes
// it too. It reports whether the account was still open.
func (a *account) share() bool {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.users == 0 {
		return false
	}
	a.users++
	return true
}

// close gives the memory back once the account has no other user.
func (a *account) close() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.users--
	if a.users > 0 {
		return
	}
	b.used -= a.held
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
