package doctor

import (
	"context"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/tenancy"
)

const installOperator = `Install the Kubeflow Spark operator's chart, with --set-json 'spark.jobNamespaces=[""]' so that it watches every namespace.`

func (d *Doctor) sparkOperator(ctx context.Context, c *check) error {
	_, err := d.Kube.Metadata.Resource(kube.JobResources[events.Spark]).List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsNotFound(err) {
		c.fail(installOperator, "Kubernetes has no SparkApplications, so no Spark job can run")
		return nil
	} else if err != nil {
		return err
	}
	found, err := d.Kube.AppsV1().Deployments("").List(ctx, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/name=spark-operator,app.kubernetes.io/component=controller",
	})
	if err == nil {
		c.judgeOperators(found.Items)
	}
	return err
}

func (c *check) judgeOperators(operators []appsv1.Deployment) {
	for _, operator := range operators {
		if operator.Status.AvailableReplicas > 0 && watched(&operator) == "" {
			c.otherwise("%s/%s is running, and watches every namespace", operator.Namespace, operator.Name)
			return
		}
	}
	for _, operator := range operators {
		if name := operator.Namespace + "/" + operator.Name; operator.Status.AvailableReplicas == 0 {
			c.fail("See why its pods are not ready. They do not run on pool nodes.", "the operator %s has no pod available", name)
		} else {
			c.warn(installOperator, "the operator %s watches only %s: jobs in other namespaces never start", name, watched(&operator))
		}
	}
	if len(operators) == 0 {
		c.warn("If it does not run elsewhere: "+installOperator, "SparkApplications are defined, but there is no Deployment of their operator")
	}
}

// watched returns the namespaces that an operator is limited to, if it is.
func watched(operator *appsv1.Deployment) string {
	for _, container := range operator.Spec.Template.Spec.Containers {
		for _, arg := range container.Args {
			if list, found := strings.CutPrefix(arg, "--namespaces="); found {
				return strings.Trim(list, `"`)
			}
		}
	}
	return ""
}

func (d *Doctor) admission(ctx context.Context, c *check) error {
	const mend = "Install or upgrade the Helm chart, or let spark-cluster create and update it. It needs Kubernetes 1.30."
	for _, want := range tenancy.AdmissionPolicies() {
		resource, _ := meta.UnsafeGuessKindToResource(want.GroupVersionKind())
		live, err := d.Kube.Dynamic.Resource(resource).Get(ctx, want.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			c.fail(mend, "the %s %s is missing, so job code can start pods outside its cluster", want.GetKind(), want.GetName())
		case err != nil:
			return err
		case !reflect.DeepEqual(live.Object["spec"], want.Object["spec"]):
			c.warn(mend, "the %s %s is not as this version of paddock has it", want.GetKind(), want.GetName())
		}
	}
	c.otherwise("the policies are installed and bound")
	return nil
}

func (d *Doctor) daemonSets(ctx context.Context, c *check) error {
	sets, err := d.Kube.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pool, err := d.pool(ctx)
	if err != nil {
		return err
	}
	for _, set := range sets.Items {
		if taints := shutOutBy(&set.Spec.Template.Spec, pool); len(taints) > 0 {
			c.warn("If pool nodes need it, as they do network, storage and device plugins, give it the toleration {key: KEY, operator: Exists} for each.",
				"%s/%s does not tolerate %s", set.Namespace, set.Name, strings.Join(taints, " and "))
		}
	}
	c.otherwise("none of %d is shut out of the pool", len(sets.Items))
	return nil
}

func (d *Doctor) pool(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	nodes, err := d.Kube.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{LabelSelector: kube.OwnerKey})
	if err != nil {
		return nil, err
	}
	return nodes.Items, nil
}

// shutOutBy returns the taints that keep a pod off pool nodes that it selects. Any may be to come, while the pool is empty.
func shutOutBy(pod *corev1.PodSpec, pool []metav1.PartialObjectMetadata) []string {
	selects := func(node metav1.PartialObjectMetadata) bool {
		return labels.SelectorFromSet(pod.NodeSelector).Matches(labels.Set(node.Labels))
	}
	if len(pool) > 0 && !slices.ContainsFunc(pool, selects) {
		return nil
	}
	return slices.DeleteFunc([]string{kube.OwnerKey, kube.DrainingKey}, func(key string) bool {
		// Only Exists will do, since a taint's value changes with the node's owner.
		return slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool {
			return t.Operator == corev1.TolerationOpExists && (t.Key == "" || t.Key == key) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
		})
	})
}
