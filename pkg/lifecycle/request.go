package lifecycle

import (
	"cmp"

	"github.com/paddock-project/paddock/events"
)

// creation is either engine's create request. Its JSON is what makes two of them the same.
type creation struct {
	Name     string
	Settings events.ClusterSettings
	Wants    []events.Want
	request  events.Request
}

func asCreation(request events.Request) *creation {
	switch r := request.(type) {
	case *events.SparkCreate:
		settings := events.ClusterSettings{ClusterOptions: r.ClusterOptions, SparkConfig: r.SparkConfig}
		return &creation{r.ClusterName, settings, []events.Want{{NodeIDs: r.NodeIDs, Count: r.Count}}, r}
	case *events.StarRocksCreate:
		settings := events.ClusterSettings{ClusterOptions: r.ClusterOptions, StarRocksConfig: r.StarRocksConfig}
		return &creation{r.ClusterName, settings, []events.Want{
			{Role: events.FE, NodeIDs: r.FENodeIDs, Count: r.FECount},
			{Role: events.BE, NodeIDs: r.BENodeIDs, Count: r.BECount},
		}, r}
	}
	return nil
}

func asRelease(request events.Request) (release *events.Release, retainData bool) {
	switch r := request.(type) {
	case *events.SparkRelease:
		return &r.Release, false
	case *events.StarRocksRelease:
		return &r.Release, r.RetainData
	}
	return nil, false
}

func orBE(role events.Role) events.Role { return cmp.Or(role, events.BE) }

func orBlock(mode events.DrainMode) events.DrainMode { return cmp.Or(mode, events.DrainBlock) }
