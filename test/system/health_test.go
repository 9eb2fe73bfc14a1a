package system

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/test/harness"
	"github.com/paddock-project/paddock/test/sandbox/spark"
)

func TestAClusterOutlivesANode(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	nodes := e.Pool(2)
	c := e.SparkCluster("etl", nodes...)

	e.KillNode(nodes[0])
	assert.False(t, harness.AwaitEvent(e, events.OnNodeLost, events.NodeKey(nodes[0])).Ready)
	degraded := harness.AwaitEvent(e, events.OnClusterDegraded, c.Key())
	assert.True(t, degraded.Available)
	assert.Contains(t, degraded.Message, nodes[0])
	e.Send(harness.SparkJob(c.ClusterName, spark.RunSeconds, "0")).Succeeds()

	e.ReviveNode(nodes[0])
	harness.AwaitEvent(e, events.OnNodeRecovered, events.NodeKey(nodes[0]))
	e.Eventually(func(t *assert.CollectT) {
		assert.Equal(t, events.ClusterReady, e.Cluster(events.Spark, c.ClusterName).Phase)
	})
}

func TestDeadMachinesLeaveAndOneThatReturnsIsCheckedFirst(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	nodes := e.Pool(3)
	c, namespace := e.SparkCluster("etl", nodes...), e.Namespace("others", nil)
	survivor := e.NewPod(namespace, nodes[0])
	survivor.Spec.RestartPolicy = corev1.RestartPolicyAlways // so that it outlasts the reboot
	survivor = e.AwaitPod(e.CreatePod(survivor), corev1.PodRunning)
	e.RunPod(namespace, nodes[1])

	e.KillNode(nodes[0])
	harness.AwaitEvent(e, events.OnNodeLost, events.NodeKey(nodes[0]))
	e.SendJSON("spark.scale-in", `{"clusterName":%q,"count":1}`, c.ClusterName).Succeeds()
	require.Equal(t, nodes[1:], e.Cluster(events.Spark, c.ClusterName).NodeIDs)

	e.KillNode(nodes[1])
	e.Send(release(c.ClusterName, events.DrainEvict)).Succeeds()
	e.Send(events.NodeDelete{NodeName: nodes[1], RemoveFromKubernetes: true}).Succeeds()

	e.ReviveNode(nodes[0])
	harness.AwaitEvent(e, events.OnNodeRecovered, events.NodeKey(nodes[0]))
	e.Send(events.SparkCreate{ClusterName: e.Name("early"), NodeIDs: nodes[:1]}).Fails(events.NodeUnavailable)
	assert.Contains(t, e.Node(nodes[0]).Message, survivor.Name)
	require.NoError(t, e.Kube.CoreV1().Pods(namespace).Delete(e.Context(), survivor.Name, metav1.DeleteOptions{}))
	e.Eventually(func(t *assert.CollectT) { assert.Empty(t, e.Node(nodes[0]).Message) })
	e.SparkCluster("next", nodes[0])
}
