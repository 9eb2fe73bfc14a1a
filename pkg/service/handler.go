package service

import (
	"encoding/json"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
)

// handlers decode an event into a transaction, by the subject they listen on.
type handlers map[string]func(*events.Event) (func(*ledger.Tx), error)

// Handle has each event of a topic handled once, in order, in a transaction
// that also records that it was. The records are at least as new as the event.
// operationID is empty if no request caused the event.
func Handle[Data any](t *Term, topic events.Topic[Data], handle func(tx *ledger.Tx, operationID string, data *Data)) {
	t.handlers[topic.Kind.Subject("*")] = func(event *events.Event) (func(*ledger.Tx), error) {
		data, err := topic.Decode(event)
		return func(tx *ledger.Tx) { handle(tx, event.OperationID, data) }, err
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
	ledger.Tail(t.Context, t.JetStream, t.Log, events.LedgerStream, subjects, cursor, func(m ledger.Message) error {
		var event events.Event
		var handle func(*ledger.Tx)
		err := json.Unmarshal(m.Data, &event)
		if decode := t.handlers[event.Kind().Subject("*")]; err == nil && decode != nil {
			handle, err = decode(&event)
		}
		if err != nil || handle == nil {
			t.Log.Error("Skipping an unreadable event", zap.Uint64("sequence", m.Seq), zap.Error(err))
			return nil
		}
		if err := t.Store.Reach(t.Context, m.Seq); err != nil {
			return err
		}
		return t.Submit(func(tx *ledger.Tx) {
			tx.Cause, tx.Cursors.Event = event.ID, m.Seq
			handle(tx)
		})
	})
}
