package starrockscluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/starrocks"
)

const founderKey = "pod"

var (
	roles              = []events.Role{events.FE, events.BE}
	defaultStorageSize = map[events.Role]string{events.FE: "20Gi", events.BE: "100Gi"}
)

// sharedName names an object of the whole cluster. A Service's name must start with a letter.
func sharedName(c *records.Cluster, suffix string) string {
	return kube.Name("sr-"+c.ClusterName, 40) + "-" + suffix
}

func passwordSecret(c *records.Cluster) string { return sharedName(c, "root") }

func queryHost(c *records.Cluster) string { return sharedName(c, "fe") + "." + c.Namespace + ".svc" }

func peersName(c *records.Cluster, role events.Role) string {
	return sharedName(c, string(role)+"-peers")
}

func roleLabels(c *records.Cluster, role events.Role) map[string]string {
	labels := kube.Labels(c.UID)
	labels[starrocks.RoleLabel] = string(role)
	return labels
}

func memberLabels(c *records.Cluster, m *member) map[string]string {
	labels := roleLabels(c, m.Role)
	labels[kube.AssignmentLabel] = m.AssignmentID
	return labels
}

func objectMeta(c *records.Cluster, name string, labels map[string]string) metav1.ObjectMeta {
	if labels == nil {
		labels = kube.Labels(c.UID)
	}
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name, Labels: labels}
}

// portName turns edit_log_port into edit-log. Kubernetes allows 15 characters.
func portName(key string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(key, "_port"), "_service"), "_", "-")
}

func newService(c *records.Cluster, name string, b *blueprint, portKeys []string) *corev1.Service {
	service := &corev1.Service{ObjectMeta: objectMeta(c, name, nil), Spec: corev1.ServiceSpec{Selector: roleLabels(c, b.role)}}
	for _, key := range portKeys {
		port := b.conf.Ports[key]
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: portName(key), Port: port, TargetPort: intstr.FromInt32(port)})
	}
	return service
}

// queryService leads to the FEs that are ready.
func queryService(c *records.Cluster, fe *blueprint) *corev1.Service {
	return newService(c, sharedName(c, "fe"), fe, []string{starrocks.QueryPort, starrocks.FEHTTPPort})
}

// peersService gives each pod its name before it is ready: FEs become ready only by finding each other.
func peersService(c *records.Cluster, b *blueprint) *corev1.Service {
	service := newService(c, peersName(c, b.role), b, slices.Sorted(maps.Keys(b.conf.Ports)))
	service.Spec.ClusterIP, service.Spec.PublishNotReadyAddresses = corev1.ClusterIPNone, true
	return service
}

// founderConfigMap names the pod that may found the cluster, or none.
func founderConfigMap(c *records.Cluster, pod string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: objectMeta(c, sharedName(c, "founder"), nil), Data: map[string]string{founderKey: pod}}
}

func confConfigMap(c *records.Cluster, b *blueprint, replication string) *corev1.ConfigMap {
	conf := &b.conf
	if b.role == events.FE {
		conf = conf.WithDefault(starrocks.DefaultReplication, replication)
	}
	return &corev1.ConfigMap{ObjectMeta: objectMeta(c, b.confName, roleLabels(c, b.role)), Data: map[string]string{string(b.role) + ".conf": conf.Text()}}
}

// newClaim returns a member's claim. Its finalizer keeps the data through a mistaken delete.
func newClaim(c *records.Cluster, m *member, size resource.Quantity, class string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: objectMeta(c, m.name, memberLabels(c, m)),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	}
	claim.Finalizers = []string{kube.ClaimFinalizer}
	if class != "" {
		claim.Spec.StorageClassName = &class
	}
	return claim
}
