package query

import (
	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
)

// Visible is given a pointer to an Operation, Node, Cluster or Job of package
// events. To the asker, a record that it refuses does not exist.
type Visible func(record any) bool

// view is the records as one asker may see them.
type view struct {
	*ledger.Store
	visible Visible
}

func (v view) shows(record any) bool { return v.visible == nil || v.visible(record) }

// Reader answers queries within a process.
type Reader struct {
	store     *ledger.Store
	endpoints map[events.QueryKind]endpoint
}

// NewReader returns a Reader of a store.
func NewReader(store *ledger.Store) *Reader { return &Reader{store, endpoints()} }

// Answer answers from the store as it stands: the caller brings it up to date.
func (r *Reader) Answer(kind events.QueryKind, body []byte, visible Visible) (any, *events.Error) {
	answer := r.endpoints[kind]
	if answer == nil {
		return nil, events.Errorf(events.NotFound, "there is no query %q", kind)
	}
	return answer(view{r.store, visible}, body)
}
