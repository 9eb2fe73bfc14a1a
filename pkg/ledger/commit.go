package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"go.uber.org/zap"

	"github.com/paddock-project/paddock/events"
)

// errStaleRead means that a guarded record had changed, and nothing was stored.
var errStaleRead = errors.New("a guarded record has changed")

// commit stores a batch, ending in a new Head, and applies it to the store.
func (w *Writer) commit(ctx context.Context, batch *Tx, holder string) error {
	writes := batch.writeList()
	head := &Head{
		Service: w.lease.Service, Holder: holder, TTL: w.lease.TTL, Nonce: uuid.NewString(),
		Messages: uint64(batch.messages()) + 1, Records: len(writes), Cursors: batch.Cursors,
	}
	headRaw, err := json.Marshal(head)
	if err != nil {
		return err
	}
	headWrite := write{Heads.id(head.Service), &entry{raw: headRaw, value: head, terms: []string{everyRecord}}}
	messages, err := w.encode(batch, writes, headWrite)
	if err != nil {
		return err
	}
	// Timed from before the first try: any try may be the one that was stored.
	freshUntil := time.Now().Add(w.lease.TTL * 4 / 5)
	last, err := w.send(ctx, messages, head.Nonce)
	if err != nil {
		return err
	}
	if holder != "" {
		w.fresh.Store(&spell{since: w.FreshSince(), until: freshUntil})
	}
	w.headSeq, headWrite.seq = last, last
	for i, write := range writes {
		write.seq = last - head.Messages + 1 + uint64(i)
		if write.expiring() {
			write.expires = time.Now().Add(w.lease.Retention)
		}
		w.store.packer.pack(write)
	}
	w.store.apply(append(writes, headWrite), 0)
	return nil
}

// encode orders a batch as records, events, Head.
func (w *Writer) encode(batch *Tx, writes []write, head write) ([]*nats.Msg, error) {
	ttl := w.lease.Retention.String()
	messages := make([]*nats.Msg, 0, batch.messages()+1)
	for _, write := range writes {
		msg := recordMessage(write)
		if write.expiring() {
			msg.Header.Set(jetstream.MsgTTLHeader, ttl)
		}
		// The server refuses a guard on a subject written earlier in the
		// batch, so a written record carries its own.
		if seq, guarded := batch.guards[write.id]; guarded {
			expect(msg, write.id, seq)
			delete(batch.guards, write.id)
		}
		messages = append(messages, msg)
	}
	for _, event := range batch.events {
		data, err := json.Marshal(event)
		if err != nil {
			return nil, err
		}
		header := nats.Header{"Content-Type": {events.ContentType}, jetstream.MsgTTLHeader: {ttl}}
		messages = append(messages, &nats.Msg{Subject: event.Kind().Subject(event.OperationID), Header: header, Data: data})
	}
	carriers := messages
	for id, seq := range batch.guards {
		for len(carriers) > 0 && carriers[0].Header.Get(jetstream.ExpectedLastSubjSeqHeader) != "" {
			carriers = carriers[1:]
		}
		if len(carriers) == 0 {
			return nil, errors.New("a batch has more guards than messages to carry them")
		}
		expect(carriers[0], id, seq)
	}
	last := recordMessage(head)
	expect(last, head.id, w.headSeq)
	return append(messages, last), nil
}

func recordMessage(w write) *nats.Msg {
	return &nats.Msg{Subject: recordSubject(w.id), Data: w.raw, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
}

func expect(msg *nats.Msg, id recordID, seq uint64) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
	if subject := recordSubject(id); subject != msg.Subject {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, subject)
	}
}

// send publishes the same batch until its fate is known, and returns the Head's sequence.
func (w *Writer) send(ctx context.Context, messages []*nats.Msg, nonce string) (uint64, error) {
	for tries := 1; ; tries++ {
		seq, err := w.publish(ctx, messages)
		if err == nil {
			return seq, nil
		}
		if head, seq, readErr := w.storedHead(ctx); readErr == nil {
			var refusal *jetstream.APIError
			switch {
			case head.Nonce == nonce:
				return seq, nil
			case seq != w.headSeq:
				return 0, ErrLeaseLost
			case errors.As(err, &refusal) && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
				// A stale guard stays stale, so no earlier try can still be stored.
				return 0, errStaleRead
			}
		}
		if ctx.Err() != nil {
			return 0, fmt.Errorf("commit: %w", err)
		}
		if tries%10 == 2 {
			w.store.log.Warn("A commit is being sent again", zap.String("service", w.lease.Service), zap.Int("tries", tries), zap.Error(err))
		}
		pause(ctx, min(time.Duration(tries)*10*time.Millisecond, retryPause))
	}
}

func (w *Writer) publish(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if len(messages) == 1 {
		// A plain publish costs one disk sync, and a batch about seven.
		ack, err := w.store.js.PublishMsg(ctx, messages[0], jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	ack, err := jetstreamext.PublishMsgBatch(ctx, w.store.js, messages, jetstreamext.BatchFlowControl{AckTimeout: callTimeout})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func (w *Writer) storedHead(ctx context.Context) (Head, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var head Head
	msg, err := w.store.stream.GetLastMsgForSubject(ctx, recordSubject(Heads.id(w.lease.Service)))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return head, 0, nil
	} else if err != nil {
		return head, 0, err
	}
	return head, msg.Sequence, json.Unmarshal(msg.Data, &head)
}
