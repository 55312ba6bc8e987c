package exec

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"decant/internal/pinot"
)

func mustOpen(t *testing.T, b *budget, size pinot.ByteSize) *account {
	t.Helper()
	a, err := b.open(t.Context(), time.Second, func() pinot.ByteSize { return size })
	if err != nil {
		t.Fatalf("open an account of %d: %v", size, err)
	}
	return a
}

func TestAPlanWaitsForMemoryOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &budget{size: 6400}
		first := mustOpen(t, b, 4000)
		if _, err := b.open(t.Context(), time.Second, func() pinot.ByteSize { return 4000 }); !errors.Is(err, errNoMemory) {
			t.Errorf("beside the first: got %v, want %v", err, errNoMemory)
		}
		time.AfterFunc(time.Second/2, first.close)
		mustOpen(t, b, 4000).close()
		if b.used != 0 {
			t.Errorf("%d bytes are still counted", b.used)
		}
	})
}

func TestLargePlansLeaveRoomForSmallOnes(t *testing.T) {
	b := &budget{size: 6400}
	large := mustOpen(t, b, 1<<40) // which gets all that one plan may
	small := mustOpen(t, b, 50)
	if err := small.charge(100); err != nil {
		t.Errorf("a small plan: %v", err)
	}
	if err := small.charge(1); !errors.Is(err, errNoMemory) {
		t.Errorf("a plan that is no longer small: got %v, want %v", err, errNoMemory)
	}
	if err := large.charge(b.largest() + 1); !errors.Is(err, pinot.ErrGroupsLost) {
		t.Errorf("a plan that can never fit: got %v, want %v", err, pinot.ErrGroupsLost)
	}
}

func TestASharedAccountIsHeldUntilItsLastUserCloses(t *testing.T) {
	b := &budget{size: 6400}
	a := mustOpen(t, b, 1000)
	shared := a.share()
	a.close()
	if !shared || b.used != 1000 {
		t.Errorf("with a reply still to come, %d bytes are counted", b.used)
	}
	a.close()
	if b.used != 0 || a.share() {
		t.Errorf("after it, %d bytes are counted, or the account can be shared again", b.used)
	}
}
