package starrockscluster

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// The ledger's list of fields has this as one JSON value. Read as empty, it would found a second cluster over the first.
func TestTheStateOfFormat1IsReadWhole(t *testing.T) {
	const stored = `{"clusterId":"7","ordinals":{"a":2},"nextOrdinal":3,"departures":{"a":"Decommissioning","b":"HandingOver","c":"Stopped"}}`
	var read state
	require.NoError(t, json.Unmarshal([]byte(stored), &read))
	require.Equal(t, state{
		ClusterID: "7", Ordinals: map[string]int32{"a": 2}, NextOrdinal: 3,
		Departures: map[string]departure{"a": decommissioning, "b": handingOver, "c": stopped},
	}, read)
}
