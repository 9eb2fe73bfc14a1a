package query

import (
	"slices"
	"strings"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
)

func getOperation(store view, get events.OperationGet) (any, *events.Error) {
	id := get.OperationID
	if id == "" {
		id = events.OperationID(get.Source, get.ID)
	}
	if op := records.Operations.Peek(store, id); op != nil && store.shows(&op.Operation) {
		return op.Operation, nil
	}
	return nil, events.Errorf(events.NotFound, "there is no operation %s: its request has not been taken in yet, or its record has expired", id)
}

func listOperations() func(view, events.OperationFilter) (any, *events.Error) {
	order := &history[records.Operation]{
		table: records.Operations, keys: records.Operations.Keys, get: records.Operations.Peek,
		place: func(op *records.Operation) place { return place{op.Seq, op.OperationID} },
	}
	return func(store view, f events.OperationFilter) (any, *events.Error) {
		return page(store, order.places(store.Store, f.Active), f.Paging, func(key string) *events.Operation {
			op := records.Operations.Peek(store, key)
			if op == nil || !matches(f.Phase, op.Phase) || !matches(f.ResourceRef, op.ResourceRef) ||
				!matches(f.Source, op.Request.Source) || !matches(f.Type, op.Request.Type) {
				return nil
			}
			return &op.Operation
		})
	}
}

func getNode(store view, get events.NodeGet) (any, *events.Error) {
	if node := records.Nodes.Peek(store, get.NodeName); node != nil && store.shows(&node.Node) {
		return node.Node, nil
	}
	return nil, events.Errorf(events.NotFound, "the pool has no node %s", get.NodeName)
}

func listNodes(store view, f events.NodeFilter) (any, *events.Error) {
	return page(store, byName(records.Nodes.Keys(store.Store)), f.Paging, func(key string) *events.Node {
		node := records.Nodes.Peek(store, key)
		if node == nil || !matches(f.Phase, node.Phase) || !hasLabels(node.Labels, f.Labels) ||
			(f.Ready != nil && *f.Ready != node.Ready) || (f.Maintenance != nil && *f.Maintenance != node.Maintenance) {
			return nil
		}
		var owner events.NodeOwner
		if node.Cluster != nil {
			owner = *node.Cluster
		}
		if !matches(f.Engine, owner.Engine) || !matches(f.ClusterName, owner.ClusterName) {
			return nil
		}
		return &node.Node
	})
}

func clusterKeys(store *ledger.Store, engine events.Engine) []string {
	prefix := events.ClusterKey(engine, "")
	return slices.DeleteFunc(records.Clusters.Keys(store), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func getCluster(engine events.Engine) func(view, events.ClusterGet) (any, *events.Error) {
	return func(store view, get events.ClusterGet) (any, *events.Error) {
		key := events.ClusterKey(engine, get.ClusterName)
		if cluster := records.Clusters.Peek(store, key); cluster != nil && store.shows(&cluster.Cluster) {
			return cluster.Cluster, nil
		}
		return nil, events.Errorf(events.NotFound, "there is no cluster %s", key)
	}
}

func listClusters(engine events.Engine) func(view, events.ClusterFilter) (any, *events.Error) {
	return func(store view, f events.ClusterFilter) (any, *events.Error) {
		return page(store, byName(clusterKeys(store.Store, engine)), f.Paging, func(key string) *events.Cluster {
			cluster := records.Clusters.Peek(store, key)
			if cluster == nil || !matches(f.Phase, cluster.Phase) || (f.Active && cluster.Ended()) || !hasLabels(cluster.Labels, f.Labels) {
				return nil
			}
			return &cluster.Cluster
		})
	}
}

func getJob(store view, get events.JobGet) (any, *events.Error) {
	if job := records.JobView(store, get.OperationID); job != nil && store.shows(&job.Job) {
		return job.Job, nil
	}
	return nil, events.Errorf(events.NotFound, "there is no job %s: its request was refused or has not been taken in yet, or its record has expired", get.OperationID)
}

func listJobs() func(view, events.JobFilter) (any, *events.Error) {
	order := &history[records.Job]{
		table: records.Jobs, keys: records.JobIDs, get: records.JobView,
		place: func(job *records.Job) place { return place{job.Seq, job.OperationID} },
	}
	return func(store view, f events.JobFilter) (any, *events.Error) {
		return page(store, order.places(store.Store, f.Active), f.Paging, func(key string) *events.Job {
			job := records.JobView(store, key)
			if job == nil || !matches(f.Phase, job.Phase) || (f.Active && job.Ended()) || !matches(f.Engine, job.Engine) ||
				!matches(f.ClusterName, job.ClusterName) || !matches(f.Archive, job.Archive.State) || !hasLabels(job.Labels, f.Labels) {
				return nil
			}
			return &job.Job
		})
	}
}
