package service

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
)

// handlers decode an event, by the subject they listen on.
type handlers map[string]func(*events.Event) (handling, error)

type handling struct {
	transaction func(*ledger.Tx)
	// queued is called once the transaction has its place in the order of commits.
	queued func()
}

// Handle has each event of a topic handled once, in order, in a transaction
// that also records that it was. The records are at least as new as the event.
// operationID is empty if no request caused the event.
func Handle[Data any](t *Term, topic events.Topic[Data], handle func(tx *ledger.Tx, operationID string, data *Data)) {
	listen(t, topic, handle, func(string, *Data) {})
}

// HandleEarly is Handle for a handler that only records work for the queue's
// reconciler, keyed by operation. That is woken without waiting for the commit,
// so quick work and an Unhurried handler share a batch. Each pass must call
// early, which gives the event's data once. Whatever the pass commits comes
// after the handler, and must check that the record is there.
func HandleEarly[Data any](t *Term, topic events.Topic[Data], q Queue, handle func(*ledger.Tx, string, *Data)) (early func(operationID string) *Data) {
	var untaken sync.Map
	listen(t, topic, handle, func(operationID string, data *Data) {
		untaken.Store(operationID, data)
		q.keys.Add(operationID)
	})
	return func(operationID string) *Data {
		stored, _ := untaken.LoadAndDelete(operationID)
		data, _ := stored.(*Data)
		return data
	}
}

func listen[Data any](t *Term, topic events.Topic[Data], handle func(*ledger.Tx, string, *Data), queued func(string, *Data)) {
	t.handlers[topic.Kind.Subject("*")] = func(event *events.Event) (handling, error) {
		data, err := topic.Decode(event)
		return handling{func(tx *ledger.Tx) { handle(tx, event.OperationID, data) }, func() { queued(event.OperationID, data) }}, err
	}
}

// HandledSubjects returns the subjects of the events that the service handles.
func (t *Term) HandledSubjects() []string { return slices.Sorted(maps.Keys(t.handlers)) }

func (t *Term) handleEvents() {
	if len(t.handlers) == 0 {
		return
	}
	subjects := t.HandledSubjects()
	cursor := ledger.CursorsOf(t.Store, t.Name).Event
	t.eventsRead.Store(cursor)
	ledger.Tail(t.Context, t.JetStream, t.Log, events.LedgerStream, subjects, cursor, func(m ledger.Message) error {
		var event events.Event
		var handle handling
		err := json.Unmarshal(m.Data, &event)
		if decode := t.handlers[event.Kind().Subject("*")]; err == nil && decode != nil {
			handle, err = decode(&event)
		}
		if err != nil || handle.transaction == nil {
			t.Log.Error("Skipping an unreadable event", zap.Uint64("sequence", m.Seq), zap.Error(err))
			t.eventsRead.Store(m.Seq)
			return nil
		}
		if err := t.Store.Reach(t.Context, m.Seq); err != nil {
			return err
		}
		err = t.Submit(func(tx *ledger.Tx) {
			tx.Cause, tx.Cursors.Event = event.ID, m.Seq
			handle.transaction(tx)
		})
		if err == nil {
			handle.queued()
			t.eventsRead.Store(m.Seq)
		}
		return err
	})
}
