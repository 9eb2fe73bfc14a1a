package inventory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
)

func TestAnOutageDoesNotUseUpTheWaitForALog(t *testing.T) {
	scratch, d := ledger.NewScratch(), &drain{OperationID: "op-drain"}
	scratch.Now = time.Now().Add(-time.Hour)
	_, err := scratch.Run(records.Inventory, func(tx *ledger.Tx) {
		records.Jobs.Put(tx, &records.Job{Job: events.Job{OperationID: "op-job", Phase: events.JobPhaseRunning}})
		notice(tx, d, "op-job", false)
	})
	require.NoError(t, err)

	assert.False(t, logSaved(scratch, d, "op-job", time.Now()), "inventory has only just come back")
	assert.True(t, logSaved(scratch, d, "op-job", scratch.Now), "it has waited all that time")
}
