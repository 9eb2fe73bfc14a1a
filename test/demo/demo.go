// Package demo is the story that `make demo` tells, with its checks.
package demo

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/test/sandbox/kubelet"
	"github.com/paddock-project/paddock/test/sandbox/spark"
)

// Nodes is how many nodes the story needs.
const Nodes = 4

var succeeded, failed = events.OnOperationSucceeded.Kind, events.OnOperationFailed.Kind

// Run tells the story on a new Paddock whose Kubernetes has the nodes node-1 to node-4.
func Run(ctx context.Context, out io.Writer, kubeClient kubernetes.Interface, natsURL string) error {
	paddock, err := client.Connect(natsURL, client.Options{})
	if err != nil {
		return err
	}
	defer paddock.Close()
	s := &stage{ctx: ctx, out: out, paddock: paddock, kube: kubeClient}
	s.printf("\nA line with > is a request published on NATS. The lines under it are the events, and the service that emitted each.\n")

	s.title("Add the machines to the pool")
	var adds []string
	for n := 1; n <= Nodes; n++ {
		adds = append(adds, s.send("node.add", `{"nodeName":"node-%d"}`, n))
	}
	s.await(succeeded, adds...)

	s.title("Lend two of them out as a Spark cluster")
	s.do("spark.create", `{"clusterName":"etl","count":2,"sparkConfig":{"image":%q,"sparkVersion":"4.0.0"}}`, spark.Image)
	etl := s.cluster(events.Spark, "etl")
	s.check("in Kubernetes, two nodes are labelled and tainted for the cluster", len(s.nodesOf(etl.UID)) == 2)

	s.title("Run a job on it")
	job := s.send("job.spark", `{"clusterName":"etl","sparkApplicationSpec":{"type":"Python","mainApplicationFile":"local:///opt/pi.py",`+
		"\n     "+`"driver":{},"executor":{"instances":1},"sparkConf":{%q:%q}}}`, spark.RunSeconds, kubelet.Forever)
	s.await(events.OnJobStarted.Kind, job)
	driver := s.driver(etl.Namespace)
	node := driver.Spec.NodeName
	s.check("the driver runs on "+node+", which is the cluster's", slices.Contains(etl.NodeIDs, node))

	s.title("Ask for " + node + " back while the job runs")
	refused := s.send("spark.scale-in", `{"clusterName":"etl","nodeIds":[%q]}`, node)
	s.await(failed, refused)
	s.check("it was refused, and the cluster still has both nodes", s.codeOf(refused) == events.DrainBlocked && len(s.nodesOf(etl.UID)) == 2)

	s.title("Let the simulated job finish")
	if s.err == nil {
		s.ok(kubelet.ExitPod(ctx, kubeClient, driver, 0))
	}
	s.await(succeeded, job)

	s.title("Ask again")
	s.do("spark.scale-in", `{"clusterName":"etl","nodeIds":[%q]}`, node)
	s.check(node+" is idle again", slices.Contains(s.nodesOf(kube.Idle), node))

	s.title("Release the cluster")
	s.do("spark.release", `{"clusterName":"etl"}`)
	s.check("every node is idle, and the namespace is deleted", len(s.nodesOf(kube.Idle)) == Nodes && s.deleted(etl.Namespace))

	s.printf("\nAll checks passed. `make dev` leaves this system running, for you to try.\n")
	return s.err
}

func (s *stage) cluster(engine events.Engine, name string) *events.Cluster {
	cluster, err := s.paddock.Cluster(s.ctx, engine, name)
	if !s.ok(err) {
		return &events.Cluster{}
	}
	return cluster
}

func (s *stage) codeOf(operationID string) events.Code {
	op, err := s.paddock.Operation(s.ctx, operationID)
	if !s.ok(err) || op.Error == nil {
		return ""
	}
	return op.Error.Code
}

// nodesOf returns the Nodes that have both an owner's label and its taint.
func (s *stage) nodesOf(owner string) (names []string) {
	nodes, err := s.kube.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{LabelSelector: kube.OwnerKey + "=" + owner})
	if !s.ok(err) {
		return nil
	}
	for _, node := range nodes.Items {
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == kube.OwnerKey && taint.Value == owner }) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (s *stage) driver(namespace string) *corev1.Pod {
	drivers, err := s.kube.CoreV1().Pods(namespace).List(s.ctx, metav1.ListOptions{LabelSelector: "spark-role=driver"})
	if err == nil && len(drivers.Items) != 1 {
		err = fmt.Errorf("the job has %d drivers", len(drivers.Items))
	}
	if !s.ok(err) {
		return &corev1.Pod{}
	}
	return &drivers.Items[0]
}

func (s *stage) deleted(name string) bool {
	namespace, err := s.kube.CoreV1().Namespaces().Get(s.ctx, name, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || s.ok(err) && namespace.DeletionTimestamp != nil
}
