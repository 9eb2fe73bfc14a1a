package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/records"
)

func TestAChangeMarksOnlyTheLoanThatItNames(t *testing.T) {
	n := &records.Node{Node: events.Node{Cluster: &events.NodeOwner{UID: "c1"}}, Loan: &records.Loan{AssignmentID: "current"}}
	for _, c := range []struct {
		loan   string
		ends   bool
		owner  string
		taints int
	}{
		{"current", false, "c1", 2},
		{"current", true, kube.Idle, 1},
		{"earlier", false, "c1", 1},
		{"earlier", true, "c1", 1},
	} {
		change := &loanChange{operationID: "op", loans: []events.Assignment{{AssignmentID: c.loan}}, ends: c.ends}
		owner, taints := marksOf(change.applyTo(n))
		assert.Equal(t, c.owner, owner, "%+v", c)
		assert.Len(t, taints, c.taints, "%+v", c)
		assert.Equal(t, &records.Loan{AssignmentID: "current"}, n.Loan, "the record is shared")
	}
}
