package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/paddock-project/paddock/events"
)

// sweepEvery is also how much later than the server a store forgets an expired
// record: forgetting first would make creating it again fail its guard.
const sweepEvery = 10 * time.Second

// Open reads the ledger into a Store, which follows it until ctx ends.
func Open(ctx context.Context, js jetstream.JetStream, log *zap.Logger) (*Store, error) {
	stream, err := openStream(ctx, js)
	if err != nil {
		return nil, err
	}
	s := newStore()
	s.js, s.stream, s.log = js, stream, log
	f := &follower{store: s}
	go Tail(ctx, js, log, events.LedgerStream, []string{RecordPrefix + ">"}, 0, func(m Message) error { return f.take(ctx, m) })
	go func() {
		for ctx.Err() == nil {
			pause(ctx, sweepEvery)
			s.forgetExpired(time.Now().Add(-sweepEvery))
		}
	}()
	return s, s.Sync(ctx)
}

// Sync waits until the store holds everything that was committed before the call.
func (s *Store) Sync(ctx context.Context) error {
	for {
		last, err := s.lastSeq(ctx)
		if err == nil {
			return s.Reach(ctx, last)
		}
		if pause(ctx, retryPause); ctx.Err() != nil {
			return fmt.Errorf("read the ledger's position: %w", err)
		}
	}
}

func (s *Store) lastSeq(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A handle of its own, because Info writes to the one it is called on.
	stream, err := s.js.Stream(ctx, events.LedgerStream)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// LastOn returns the sequence of the ledger's last message on any of the subjects, or 0 if it has none.
func (s *Store) LastOn(ctx context.Context, subjects []string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var last uint64
	for _, subject := range subjects {
		m, err := s.stream.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			last = max(last, m.Sequence)
		} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return 0, fmt.Errorf("read the last message on %s: %w", subject, err)
		}
	}
	return last, nil
}

// follower gathers records into whole commits, each of which ends in a Head.
type follower struct {
	store *Store
	// held is read but not yet applied.
	held []write
	// sinceHead counts the records read since lastHead.
	sinceHead int
	lastHead  uint64
	// wholeAt is the sequence from which held is a consistent view.
	wholeAt uint64
}

func (f *follower) take(ctx context.Context, m Message) error {
	w, err := f.read(m)
	if err != nil {
		return err
	}
	if w.id.kind != Heads.schema.Kind {
		f.held = append(f.held, w)
		f.sinceHead++
		return nil
	}
	// The server drops a record's version when the next is written, so a
	// reader that lags can miss one. Its view is then out of date for that
	// record until it has read the version that did the dropping.
	head := Heads.shared(w.entry)
	if missed := m.Seq-head.Messages != f.lastHead || head.Records != f.sinceHead; missed {
		last, err := f.store.lastSeq(ctx)
		if err != nil {
			return err
		}
		f.wholeAt = last
	}
	f.held, f.sinceHead, f.lastHead = append(f.held, w), 0, m.Seq
	if m.Seq >= f.wholeAt {
		f.store.apply(f.held, m.Seq)
		f.held = nil
	}
	return nil
}

func (f *follower) read(m Message) (write, error) {
	id, err := parseRecordSubject(m.Subject)
	if err != nil {
		return write{}, err
	}
	if own := f.store.entry(id); own != nil && own.seq == m.Seq {
		return write{id, own}, nil
	}
	e := &entry{seq: m.Seq, raw: bytes.Clone(m.Data)} // m.Data would keep the headers in memory too
	if ttl, err := time.ParseDuration(m.Header.Get(jetstream.MsgTTLHeader)); err == nil {
		e.expires = m.Time.Add(ttl)
	} else if table := tables[id.kind]; table != nil {
		if err := table.load(e); err != nil {
			return write{}, fmt.Errorf("record %s at sequence %d: %w", m.Subject, m.Seq, err)
		}
	}
	w := write{id, e}
	f.store.packer.pack(w)
	return w, nil
}
