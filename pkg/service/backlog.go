package service

import (
	"context"
	"fmt"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/ledger"
)

// backlogPoll is how often a new term looks whether it has read its backlog.
const backlogPoll = 50 * time.Millisecond

type backlog chan struct{}

// Backlog is filled once the records show every event from before the term.
// A reconciler needs it if it could undo what the last term did ahead of its
// records: see HandleEarly. Only Start may call it.
func (t *Term) Backlog() kube.Filler {
	recorded := make(backlog)
	t.Go(func() {
		// The handlers were queued first, so they are stored by the end of this commit.
		if t.awaitBacklogRead() && t.Commit(func(*ledger.Tx) {}) == nil {
			close(recorded)
		}
	})
	return recorded
}

// awaitBacklogRead returns false if the term ends first.
func (t *Term) awaitBacklogRead() bool {
	end := uint64(math.MaxUint64)
	for {
		pause := backlogPoll
		// Asked each time, because an event may expire unread.
		if last, err := t.Store.LastOn(t.Context, t.HandledSubjects()); err == nil {
			end = min(end, last)
		} else if t.Context.Err() == nil {
			t.Log.Warn("Cannot find the last event to catch up with", zap.Error(err))
			pause = time.Second
		}
		if t.eventsRead.Load() >= end {
			return true
		}
		select {
		case <-time.After(pause):
		case <-t.Context.Done():
			return false
		}
	}
}

// AwaitFilled implements kube.Filler.
func (b backlog) AwaitFilled(ctx context.Context) error {
	select {
	case <-b:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("read the events from before this replica became active: %w", context.Cause(ctx))
	}
}
