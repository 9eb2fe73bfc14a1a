package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// maxBatch is the server's limit on messages in a batch, less one for the Head.
	maxBatch = 999
	// maxBatchBytes stops a batch growing; a single transaction may be larger.
	maxBatchBytes = 4 << 20
	// linger is how long an Unhurried transaction waits for another.
	linger = 100 * time.Millisecond
)

// Writer commits for the one active replica of a service. Transactions run one
// at a time in the order given, and those that queue up share a batch.
type Writer struct {
	store *Store
	lease Lease
	queue chan *queued
	done  chan struct{}
	fresh atomic.Pointer[spell]

	// Run's own:
	headSeq uint64
	cursors Cursors
}

// spell is an unbroken time in which no other replica could take over.
type spell struct{ since, until time.Time }

func (s *spell) lasts() bool { return s != nil && time.Now().Before(s.until) }

type queued struct {
	fn     func(*Tx)
	result chan error
	err    error
}

func newWriter(s *Store, lease Lease, head *entry) *Writer {
	w := &Writer{store: s, lease: lease, cursors: lease.Start, queue: make(chan *queued, maxBatch), done: make(chan struct{})}
	if head != nil {
		w.headSeq, w.cursors = head.seq, Heads.shared(head).Cursors
	}
	return w
}

// Fresh reports whether the lease is certain to be held for a little longer.
// Nothing outside the ledger may be changed unless it is.
func (w *Writer) Fresh() bool { return w.fresh.Load().lasts() }

// FreshSince returns since when the writer has been Fresh without a break, or now if it is not.
func (w *Writer) FreshSince() time.Time {
	if s := w.fresh.Load(); s.lasts() {
		return s.since
	}
	return time.Now()
}

// Commit runs a transaction and waits until it is stored. An error from ctx
// leaves open whether it will be.
func (w *Writer) Commit(ctx context.Context, fn func(*Tx)) error {
	q := &queued{fn: fn, result: make(chan error, 1)}
	if err := w.enqueue(ctx, q); err != nil {
		return err
	}
	select {
	case err := <-q.result:
		return err
	case <-w.done:
		return ErrLeaseLost
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Submit queues a transaction without waiting for it, so that a reader of a
// stream can fill batches. Unless Run ends first, it will be committed, in order.
func (w *Writer) Submit(ctx context.Context, fn func(*Tx)) error {
	return w.enqueue(ctx, &queued{fn: fn})
}

func (w *Writer) enqueue(ctx context.Context, q *queued) error {
	select {
	case w.queue <- q:
		return nil
	case <-w.done:
		return ErrLeaseLost
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Run commits and renews the lease until it is lost, or until ctx ends, when
// it gives the lease up so that a standby need not wait.
func (w *Writer) Run(ctx context.Context) error {
	defer close(w.done)
	defer w.fresh.Store(nil)
	renew := time.NewTimer(w.lease.TTL / 4)
	defer renew.Stop()
	var waiting []*queued
	for {
		mustRenew := false
		if len(waiting) == 0 {
			select {
			case q := <-w.queue:
				waiting = append(waiting, q)
			case <-renew.C:
				mustRenew = true
			case <-ctx.Done():
				return w.resign(ctx)
			}
		}
		for len(w.queue) > 0 && len(waiting) < maxBatch {
			waiting = append(waiting, <-w.queue)
		}
		batch, taken := w.fill(waiting)
		if len(waiting) == 1 && waiting[0].result == nil && batch.Unhurried {
			select {
			case q := <-w.queue:
				waiting = append(waiting, q)
				continue
			case <-time.After(linger):
			}
		}
		if batch.messages() > 0 || mustRenew {
			err := w.commit(ctx, batch, w.lease.Holder)
			if errors.Is(err, errStaleRead) {
				if err = w.store.Sync(ctx); err == nil {
					continue
				}
			}
			if ctx.Err() != nil {
				return w.resign(ctx)
			} else if err != nil {
				return err
			}
			renew.Reset(w.lease.TTL / 4)
		}
		// Cursors that moved with nothing to write ride on the next commit.
		w.cursors = batch.Cursors
		w.answer(waiting[:taken])
		waiting = waiting[taken:]
	}
}

func (w *Writer) newBatch() *Tx { return newTx(w.store, &w.lease.Author, time.Now(), w.cursors) }

// fill runs as many of the waiting transactions as fit into one batch.
func (w *Writer) fill(waiting []*queued) (batch *Tx, taken int) {
	batch = w.newBatch()
	bytes := 0
	for _, q := range waiting {
		tx := newTx(batch, batch.author, time.Now(), batch.Cursors)
		q.fn(tx)
		var size int
		if size, q.err = w.measure(tx); q.err == nil {
			if batch.messages() > 0 && (batch.messages()+tx.messages() > maxBatch || bytes+size > maxBatchBytes) {
				break
			}
			bytes += size
			batch.merge(tx)
		}
		taken++
	}
	return batch, taken
}

// measure refuses what the server would, since a refused batch takes its other transactions with it.
func (w *Writer) measure(tx *Tx) (int, error) {
	if tx.err != nil {
		return 0, tx.err
	}
	if count := tx.messages(); count > maxBatch || len(tx.guards) > count && count > 0 {
		return 0, fmt.Errorf("a commit of %d messages and %d guards does not fit a batch", count, len(tx.guards))
	}
	total, largest := 0, 0
	count := func(data []byte) { total, largest = total+len(data), max(largest, len(data)) }
	for _, write := range tx.writeList() {
		count(write.raw)
	}
	for _, event := range tx.events {
		count(event.Data)
	}
	const envelope = 16 << 10
	if limit := int(w.store.js.Conn().MaxPayload()); largest+envelope > limit {
		return 0, fmt.Errorf("a record or event of %d bytes does not fit NATS' max_payload of %d", largest, limit)
	}
	return total, nil
}

func (w *Writer) answer(ran []*queued) {
	for _, q := range ran {
		if q.result != nil {
			q.result <- q.err
		} else if q.err != nil {
			w.store.log.Error("A transaction cannot be committed", zap.String("service", w.lease.Service), zap.Error(q.err))
		}
	}
}

func (w *Writer) resign(ctx context.Context) error {
	w.fresh.Store(nil)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := w.commit(ctx, w.newBatch(), ""); err != nil {
		w.store.log.Info("The lease was not given up, and will lapse", zap.String("service", w.lease.Service), zap.Error(err))
	}
	return nil
}
