package pinot

import (
	"errors"
	"fmt"
	"time"
)

// ErrUnsettled marks a failure that passes once the cluster has caught up with a change.
var ErrUnsettled = errors.New("the table is changing")

// Unsettled gives an ErrUnsettled that says what was seen.
func Unsettled(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsettled, fmt.Sprintf(format, args...))
}

// SettleTime is how long servers and brokers get to catch up with a change.
const SettleTime = 2 * time.Minute
