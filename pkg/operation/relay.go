package operation

import (
	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/service"
)

// Relay is Report for a service that does part of another service's operation.
func Relay(tx *ledger.Tx, id string, cluster events.ClusterRef, outcome service.Outcome) {
	progress := records.Progresses.Get(tx, tx.Service()+"/"+id)
	if progress == nil {
		progress = &records.Progress{OperationID: id, Cluster: cluster.Key(), Service: tx.Service()}
	}
	progress.Message = clip(outcome.Message)
	if outcome.Retrying {
		progress.Retries++
	}
	records.Progresses.Put(tx, progress)
}

// EndRelay removes what Relay wrote.
func EndRelay(tx *ledger.Tx, id string) { records.Progresses.Delete(tx, tx.Service()+"/"+id) }

// showRelayed copies other services' progress to this one's operations.
func showRelayed(t *service.Term) {
	queue := t.NewQueue()
	records.Progresses.Each(t.Context, t.Store, func(p *records.Progress) {
		if op := records.Operations.Peek(t.Store, p.OperationID); op != nil && records.Taker(op.Kind.Noun()) == t.Name {
			queue.Wake(p.Service + "/" + p.OperationID)
		}
	})
	t.Transact(queue, "relayed-progress", func(tx *ledger.Tx, key string) {
		if p := records.Progresses.Peek(tx, key); p != nil && Live(tx, p.OperationID) {
			note(tx, p.OperationID, p.Message, max(0, p.Retries-records.Operations.Peek(tx, p.OperationID).RetryCount))
		}
	})
}
