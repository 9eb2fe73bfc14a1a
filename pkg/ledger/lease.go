package ledger

import (
	"context"
	"errors"
	"strings"
	"time"
)

// Head is a service's lease and the last message of each of its commits. A
// commit is guarded on the Head before it, so a replica that was replaced
// cannot commit, and a batch that is sent twice is stored once.
type Head struct {
	Service string `json:"service"`
	// Holder is empty once the lease is given up.
	Holder string        `json:"holder"`
	TTL    time.Duration `json:"ttlNanos"`
	// Nonce tells a writer whether a commit that timed out was stored.
	Nonce string `json:"nonce"`
	// Messages and Records give the size of the commit, so that a follower notices a gap.
	Messages uint64  `json:"messages"`
	Records  int     `json:"records"`
	Cursors  Cursors `json:"cursors"`
}

// Cursors is how far a service has read.
type Cursors struct {
	// Request is the place up to which requests have been taken in: see records.RequestEpochs.
	Request uint64 `json:"request"`
	// RequestTime is when NATS stored that request.
	RequestTime time.Time `json:"requestTime,omitzero"`
	// Event is the sequence up to which events have been handled.
	Event uint64 `json:"event"`
	// Seen holds, for each other service, its last request at or before Request.
	Seen map[string]uint64 `json:"seen,omitempty"`
}

// Heads holds one Head per service that has ever run.
var Heads = NewTable(Schema[Head]{Kind: "lease", Key: func(h *Head) string { return h.Service }})

// CursorsOf returns how far a service has read.
func CursorsOf(r Reader, service string) Cursors {
	if head := Heads.Peek(r, service); head != nil {
		return head.Cursors
	}
	return Cursors{}
}

// ErrLeaseLost means that another replica has taken over.
var ErrLeaseLost = errors.New("another replica holds the lease")

// Lease describes a replica's bid to write as a service.
type Lease struct {
	Author
	// Holder names the replica, for people.
	Holder string
	// TTL is how long the holder may be silent before another takes over.
	TTL time.Duration
	// Retention is how long events and ended records are kept.
	Retention time.Duration
	// Start is where a service that has never run begins to read.
	Start Cursors
}

// Acquire waits until the service's lease is free or has lapsed, and takes it.
// The caller must then call [Writer.Run].
func (s *Store) Acquire(ctx context.Context, lease Lease) (*Writer, error) {
	for {
		head, err := s.awaitLapse(ctx, lease.Service)
		if err != nil {
			return nil, err
		}
		w := newWriter(s, lease, head)
		err = w.commit(ctx, w.newBatch(), lease.Holder)
		if errors.Is(err, ErrLeaseLost) {
			if err = s.Sync(ctx); err == nil {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		return w, s.Reach(ctx, w.headSeq)
	}
}

// awaitLapse times the holder's silence on this process's own clock, so that
// clocks need not agree.
func (s *Store) awaitLapse(ctx context.Context, service string) (*entry, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewed := make(chan struct{}, 1)
	Heads.Watch(ctx, s, func(_, head *Head) {
		if head != nil && head.Service == service {
			select {
			case renewed <- struct{}{}:
			default:
			}
		}
	})
	for {
		current := s.entry(Heads.id(service))
		head := Heads.shared(current)
		if head == nil || head.Holder == "" {
			return current, nil
		}
		select {
		case <-renewed:
		case <-time.After(head.TTL):
			return current, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// EndsCommit reports whether a message in the ledger is a Head, by its subject.
func EndsCommit(subject string) bool {
	return strings.HasPrefix(subject, RecordPrefix+Heads.schema.Kind+".")
}
