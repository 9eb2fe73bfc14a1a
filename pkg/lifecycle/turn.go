package lifecycle

import (
	"slices"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/operation"
	"github.com/paddock-project/paddock/pkg/records"
)

func (m *machine) accept(tx *ledger.Tx, op *records.Operation, request events.Request) {
	ahead := operation.Earlier(tx, op.ResourceRef, op.Seq)
	if c := m.current(tx, op.ResourceRef); evicts(request) && (c == nil || !c.DeletionProtection) {
		// Last first, so that none starts only to be cancelled.
		for _, earlier := range slices.Backward(ahead) {
			m.desk().Cancel(tx, earlier.OperationID, "Cancelled by the release "+op.OperationID)
		}
	} else if len(ahead) > 0 {
		operation.Note(tx, op.OperationID, "Waiting for "+ahead[len(ahead)-1].OperationID+", which was sent earlier")
	}
	m.advance(tx, op.ResourceRef)
}

func evicts(request events.Request) bool {
	release, _ := asRelease(request)
	return release != nil && release.Drain == events.DrainEvict
}

// advance starts a cluster's queued operations, until one has to wait.
func (m *machine) advance(tx *ledger.Tx, key string) {
	for _, op := range operation.Queue(tx, key) {
		c := m.current(tx, key)
		if c != nil && c.Change != nil && c.Change.OperationID == op.OperationID {
			return
		}
		request, refusal := operation.Request(op)
		if c != nil && c.Change != nil && !supersedes(request, c) {
			operation.Note(tx, op.OperationID, "Waiting until what "+c.Change.OperationID+" began is finished or undone")
			return
		}
		if refusal == nil {
			refusal = m.start(tx, c, op, request)
		}
		if refusal != nil {
			operation.Fail(tx, op.OperationID, refusal)
		}
		if operation.Live(tx, op.OperationID) {
			return
		}
	}
}

// supersedes lets a release with evict end a cluster whose last resize is over
// as an operation but cannot empty its nodes.
func supersedes(request events.Request, c *records.Cluster) bool {
	resizing := c.Change.Kind == records.ScaleIn || c.Change.Kind == records.ScaleOut
	return resizing && c.Change.Step == records.Vacating && evicts(request) && !c.DeletionProtection
}

// stop ends a cancelled or overdue operation at once. Undoing goes on afterwards.
func (m *machine) stop(tx *ledger.Tx, op *records.Operation) {
	reason := op.Stop.Error
	if reason == nil {
		reason = events.Errorf(events.ProvisioningFailed, "%s", op.Stop.Message)
	}
	operation.Stopped(tx, op.OperationID)
	if c := m.current(tx, op.ResourceRef); c != nil && c.Change != nil && c.Change.OperationID == op.OperationID {
		m.abandon(tx, c, reason)
	} else {
		m.advance(tx, op.ResourceRef)
	}
}
