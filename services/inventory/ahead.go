package inventory

import (
	"slices"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
)

// loanChange is what a committed event does to some loans: it fences or ends them.
// That leaves inventory nothing to decide, so the Nodes need not wait for their records.
type loanChange struct {
	operationID string
	loans       []events.Assignment
	ends        bool
}

// applyTo returns a record with the marks that the change will give it.
func (c *loanChange) applyTo(n *records.Node) *records.Node {
	if n.Loan == nil || !slices.ContainsFunc(c.loans, func(a events.Assignment) bool { return a.AssignmentID == n.Loan.AssignmentID }) {
		return n
	}
	next := *n
	if c.ends {
		next.Loan, next.Cluster = nil, nil
	} else {
		next.Loan = &records.Loan{AssignmentID: n.Loan.AssignmentID, FencedBy: c.operationID}
	}
	return &next
}

// markAhead has every marking count a change as recorded, until settle is
// called. The event's handler must have its place in the order of commits.
func (inv *inventory) markAhead(change *loanChange) (settle func()) {
	var slots []*slot
	for _, loan := range change.loans {
		if n := records.Nodes.Peek(inv.term.Store, loan.NodeName); n != nil {
			s := inv.objects.slotOf(n.KubernetesNodeName)
			s.Lock()
			s.ahead = append(s.ahead, change)
			s.Unlock()
			slots = append(slots, s)
		}
	}
	return func() {
		// After this the records speak for themselves. It fails only when the term is over.
		_ = inv.term.Commit(func(*ledger.Tx) {})
		for _, s := range slots {
			s.Lock()
			s.ahead = slices.DeleteFunc(s.ahead, func(other *loanChange) bool { return other == change })
			s.Unlock()
		}
		for _, loan := range change.loans { // a fence may have been withdrawn meanwhile
			inv.nodeQueue.Wake(loan.NodeName)
		}
	}
}
