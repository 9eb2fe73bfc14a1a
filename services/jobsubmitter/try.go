package jobsubmitter

import (
	"context"
	"fmt"
	"io"
	"time"
)

const (
	// triesInPatience is how many tries that hang fit in the patience.
	triesInPatience = 4
	// longLog is the size from which a try may be slow without hanging.
	longLog = 1 << 20
)

// try bounds one try at saving a log. NATS never answers a write that its leader died with,
// so a try gets a part of the patience, and all of it only once the log proves long.
type try struct {
	ctx   context.Context
	end   func()
	short *time.Timer
}

func newTry(ctx context.Context, patience time.Duration) *try {
	ctx, stop := context.WithTimeoutCause(ctx, patience, unfinished(patience))
	ctx, cut := context.WithCancelCause(ctx)
	part := patience / triesInPatience
	short := time.AfterFunc(part, func() { cut(unfinished(part)) })
	return &try{ctx: ctx, short: short, end: func() { short.Stop(); cut(nil); stop() }}
}

func unfinished(after time.Duration) error { return fmt.Errorf("unfinished after %s", after) }

// explain says which limit cut the try off, if one did.
func (t *try) explain(err error) error {
	if err == nil || t.ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w: %w", context.Cause(t.ctx), err)
}

// measure returns a reader of log that gives the try its full time if the log is long.
func (t *try) measure(log io.Reader) io.Reader { return &measured{log: log, short: t.short} }

type measured struct {
	log   io.Reader
	short *time.Timer
	bytes int
}

func (m *measured) Read(p []byte) (int, error) {
	n, err := m.log.Read(p)
	if m.bytes += n; m.bytes >= longLog {
		m.short.Stop()
	}
	return n, err
}
