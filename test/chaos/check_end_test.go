package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
	"github.com/paddock-project/paddock/test/faultproxy"
	"github.com/paddock-project/paddock/test/install"
)

// These checks run once the faults have stopped and every operation has ended.

func (r *run) liveClusters(ctx context.Context) ([]events.Cluster, error) {
	var live []events.Cluster
	for _, engine := range []events.Engine{events.Spark, events.StarRocks} {
		for c, err := range r.Client.Clusters(ctx, engine, events.ClusterFilter{}) {
			if err != nil {
				return nil, err
			} else if !c.Ended() {
				live = append(live, c)
			}
		}
	}
	return live, nil
}

func (r *run) checkAgreement() {
	r.eventually(6, func(ctx context.Context) []string {
		clusters, err := r.liveClusters(ctx)
		if err != nil {
			return []string{err.Error()}
		}
		return append(r.nodesDisagree(ctx, clusters), r.objectsDisagree(ctx, clusters)...)
	})
}

func (r *run) nodesDisagree(ctx context.Context, clusters []events.Cluster) (found []string) {
	owners := map[string]string{}
	for _, c := range clusters {
		if c.Phase != events.ClusterReady {
			found = append(found, fmt.Sprintf("%s is %s: %s", c.Key(), c.Phase, c.Message))
		}
		for _, name := range c.NodeIDs {
			owners[name] = c.UID
		}
	}
	nodes, err := client.Collect(r.Client.Nodes(ctx, events.NodeFilter{}))
	if err != nil {
		return []string{err.Error()}
	}
	for _, name := range slices.Concat(r.pool, r.spares) {
		actual := describeNode(r.KubeNode(name))
		i := slices.IndexFunc(nodes, func(n events.Node) bool { return n.NodeName == name && n.Phase != events.NodeFailed })
		agrees := owners[name] == "" && actual.label == "" && len(actual.owners) == 0
		if i >= 0 && owners[name] == "" {
			agrees = nodes[i].Phase == events.NodeIdle && actual.ownedBy("idle")
		} else if i >= 0 {
			agrees = nodes[i].Phase == events.NodeAssigned && nodes[i].Cluster.UID == owners[name] && actual.ownedBy(owners[name])
		}
		if !agrees || actual.fenced {
			found = append(found, fmt.Sprintf("%s is a member of %q, has the records %+v, and is %+v in Kubernetes", name, owners[name], nodes[max(i, 0):i+1], actual))
		}
	}
	return found
}

// objectsDisagree finds what a live cluster lacks, and what an ended one has left.
func (r *run) objectsDisagree(ctx context.Context, clusters []events.Cluster) (found []string) {
	for _, resource := range []schema.GroupVersionResource{
		namespaces, secrets, networkPolicies, serviceAccounts, roles, services, statefulSets, volumeClaims, applications, sqlJobs, pods,
	} {
		list, err := r.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: managed + "," + uidLabel + "!=" + decoyUID})
		if err != nil {
			return []string{err.Error()}
		}
		counts := map[string]int{}
		for _, object := range list.Items {
			counts[object.GetLabels()[uidLabel]]++
		}
		for _, c := range clusters {
			if least, most := expected(&c, resource); counts[c.UID] < least || counts[c.UID] > most {
				found = append(found, fmt.Sprintf("%s has %d %s, not %d to %d", c.Key(), counts[c.UID], resource.Resource, least, most))
			}
			delete(counts, c.UID)
		}
		for uid, count := range counts {
			found = append(found, fmt.Sprintf("the ended cluster %s has left %d %s", uid, count, resource.Resource))
		}
	}
	return found
}

// expected allows no job objects, since their TTL is short.
func expected(c *events.Cluster, resource schema.GroupVersionResource) (least, most int) {
	const several = 4
	starRocks := c.Engine == events.StarRocks
	switch {
	case resource == namespaces || resource == networkPolicies || (resource == roles && !starRocks):
		return 1, 1
	case resource == secrets || (resource == serviceAccounts && !starRocks) || (resource == services && starRocks):
		return 1, several
	case resource == serviceAccounts || resource == services:
		return 0, several
	case starRocks && (resource == statefulSets || resource == volumeClaims || resource == pods):
		return len(c.NodeIDs), len(c.NodeIDs)
	case resource == pods:
		return 0, len(c.NodeIDs)
	}
	return 0, 0
}

func (r *run) checkIdleness() {
	// Opening a port-forward is a POST, but changes nothing.
	writes := faultproxy.Match{Verbs: faultproxy.Writes, If: func(call faultproxy.Call) bool { return call.Resource != "pods/portforward" }}
	r.eventually(6, func(context.Context) (found []string) {
		before := len(r.Proxy.Calls(writes))
		time.Sleep(3 * time.Second) // what is checked is that nothing happens
		for _, call := range r.Proxy.Calls(writes)[before:] {
			found = append(found, fmt.Sprintf("%s is idle, yet does %s on %s %s", call.Service, call.Verb, call.Resource, call.Name))
		}
		return found
	})
}

// checkCapacityFirst releases everything while the cleaner may delete nothing, and then lets it.
func (r *run) checkCapacityFirst() {
	forbidden := r.Proxy.Inject(faultproxy.Rule{Match: faultproxy.Match{Service: install.Cleaner, Verbs: faultproxy.Writes}, Status: http.StatusForbidden})
	for _, c := range must(r.liveClusters(r.Context())) {
		r.SendJSON(events.RequestKind(c.Engine+".release"), `{"clusterName":%q}`, c.ClusterName)
	}
	r.eventually(4, func(ctx context.Context) []string { return r.nodesDisagree(ctx, nil) })
	forbidden.Remove()
	r.eventually(6, func(ctx context.Context) []string { return r.objectsDisagree(ctx, nil) })
}

// decoyUID is the uid of a cluster that no record knows.
const decoyUID = "decoy"

// decoy is an object that looks like Paddock's, and must never be touched.
type decoy struct {
	resource schema.GroupVersionResource
	object   *unstructured.Unstructured
}

func (r *run) plantDecoys() {
	plant := func(resource schema.GroupVersionResource, kind, namespace string) {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
		object.SetNamespace(namespace)
		object.SetName("spark-decoy")
		object.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "paddock", uidLabel: decoyUID, "paddock.io/auto-delete": "true"})
		object, err := r.Dynamic.Resource(resource).Namespace(namespace).Create(r.Context(), object, metav1.CreateOptions{})
		require.NoError(r.T, err)
		r.decoys = append(r.decoys, decoy{resource, object})
	}
	plant(namespaces, "Namespace", "")
	plant(secrets, "Secret", "spark-decoy")
	plant(roles, "Role", "spark-decoy")
	// A cluster of that name must neither take the namespace nor clear it.
	create := r.Send(events.SparkCreate{ClusterName: "decoy", Count: 1, Deadline: events.Deadline{TimeoutSeconds: 5}})
	r.acknowledged[create.ID] = request{}
}

func (r *run) checkDecoys() {
	for _, d := range r.decoys {
		live, err := r.Dynamic.Resource(d.resource).Namespace(d.object.GetNamespace()).Get(r.Context(), d.object.GetName(), metav1.GetOptions{})
		if err != nil || live.GetResourceVersion() != d.object.GetResourceVersion() {
			r.violate(5, "the %s that has no record was changed or deleted (%v)", d.object.GetKind(), err)
		}
	}
}

// dumpRecords returns the ledger's records as they are stored.
func (r *run) dumpRecords() (dump []byte) {
	r.withStream(events.LedgerStream, func(ctx context.Context, stream jetstream.Stream) bool {
		consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{FilterSubject: "paddock.record.>", AckPolicy: jetstream.AckNonePolicy})
		if err != nil {
			return false
		}
		for left := int(consumer.CachedInfo().NumPending); left > 0; {
			batch, err := consumer.Fetch(min(left, 500))
			if err != nil {
				return false
			}
			for msg := range batch.Messages() {
				dump, left = append(dump, msg.Data()...), left-1
			}
		}
		return true
	})
	return dump
}
