package starrockscluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/starrocks"
)

const (
	// revisionAnnotation is the digest of the blueprint that a StatefulSet or a pod was made from.
	revisionAnnotation = kube.Prefix + "revision"
	confDir            = "/etc/starrocks/conf"
)

// founderGuard runs before an FE. With an empty disk, the image's pod number 0
// founds a new cluster if it cannot reach the old one for 30 seconds.
const founderGuard = `if [ -f "$META_DIR/image/ROLE" ] || [ "${POD_NAME##*-}" != 0 ] || [ "$POD_NAME" = "$FOUNDER" ]; then exit 0; fi
echo "its disk is empty, and starting it could found a second cluster; restore its volume, or scale the node in and out again with role fe"
exit 1`

// blueprint is what the members of one role have in common under some settings.
type blueprint struct {
	role         events.Role
	conf         starrocks.Conf
	confName     string
	storageSize  resource.Quantity
	storageClass string
	pod          corev1.PodSpec
	revision     string
}

func newBlueprint(c *records.Cluster, settings *events.ClusterSettings, role events.Role) (*blueprint, *events.Error) {
	component, field := starrocks.Component(settings.StarRocksConfig, role), "starRocksConfig."+string(role)
	conf, invalid := starrocks.NewConf(settings.StarRocksConfig, role)
	if invalid != nil {
		return nil, invalid
	}
	// Each conf has a ConfigMap of its own, so a member that restarts ahead of its turn keeps the old one.
	b := &blueprint{role: role, conf: conf, confName: sharedName(c, string(role)+"-conf-"+digest(conf.Text())), storageClass: component.StorageClassName}
	if b.storageSize, invalid = quantity(field+".storageSize", cmp.Or(component.StorageSize, defaultStorageSize[role])); invalid != nil {
		return nil, invalid
	}
	main := b.container(c, component.Image)
	if main.Resources, invalid = requirements(field+".resources", component.Resources); invalid != nil {
		return nil, invalid
	}
	b.pod = corev1.PodSpec{
		Containers: []corev1.Container{main},
		Volumes: []corev1.Volume{{Name: "conf", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: b.confName}},
		}}},
		NodeSelector: map[string]string{kube.OwnerKey: c.UID},
		// The pod can run nowhere else, so evicting it from a silent node would only prolong the outage.
		Tolerations: append(kube.HelperTolerations(c.UID, settings.Tolerations),
			corev1.Toleration{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
			corev1.Toleration{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}),
		ImagePullSecrets:              starrocks.PullSecrets(settings.StarRocksConfig),
		TerminationGracePeriodSeconds: new(int64(120)),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
	}
	if role == events.FE {
		b.pod.InitContainers = []corev1.Container{guardContainer(c, main)}
	}
	for i, mount := range component.Mounts {
		if invalid := b.addMount(fmt.Sprintf("%s.mounts[%d]", field, i), mount, &settings.ClusterOptions); invalid != nil {
			return nil, invalid
		}
	}
	spec, _ := json.Marshal(b.pod) // a PodSpec always encodes
	b.revision = digest(string(spec))
	return b, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

func (b *blueprint) container(c *records.Cluster, image string) corev1.Container {
	role, httpPort := string(b.role), starrocks.FEHTTPPort
	if b.role == events.BE {
		httpPort = starrocks.BEHTTPPort
	}
	probe := func(period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/api/health", Port: intstr.FromInt32(b.conf.Ports[httpPort])}},
			PeriodSeconds: period, TimeoutSeconds: period, FailureThreshold: failures,
		}
	}
	container := corev1.Container{
		Name: role, Image: image,
		Command: []string{starrocks.Root + "/" + role + "_entrypoint.sh"},
		Args:    []string{queryHost(c)},
		Env: []corev1.EnvVar{
			{Name: "HOST_TYPE", Value: "FQDN"},
			{Name: "CONFIGMAP_MOUNT_PATH", Value: confDir},
			{Name: "LOG_CONSOLE", Value: "1"},
			starrocks.PasswordEnv(passwordSecret(c)),
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: starrocks.DataDir(b.role)}, {Name: "conf", MountPath: confDir, ReadOnly: true}},
		// Replaying a large journal or loading many tablets can take half an hour.
		StartupProbe: probe(2, 900), ReadinessProbe: probe(5, 3), LivenessProbe: probe(10, 12),
		Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
			Exec: &corev1.ExecAction{Command: []string{starrocks.Root + "/" + role + "_prestop.sh"}},
		}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	for _, key := range slices.Sorted(maps.Keys(b.conf.Ports)) {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: portName(key), ContainerPort: b.conf.Ports[key]})
	}
	return container
}

func guardContainer(c *records.Cluster, fe corev1.Container) corev1.Container {
	return corev1.Container{
		Name: "founder-guard", Image: fe.Image, Command: []string{"sh", "-c", founderGuard},
		Env: []corev1.EnvVar{
			{Name: "META_DIR", Value: starrocks.DataDir(events.FE)},
			{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"}}},
			// This is read at each start, so the permission is withdrawn without a restart.
			{Name: "FOUNDER", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: founderConfigMap(c, "").Name}, Key: founderKey, Optional: new(true),
			}}},
		},
		Resources:                fe.Resources,
		VolumeMounts:             []corev1.VolumeMount{{Name: "data", MountPath: starrocks.DataDir(events.FE), ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func (b *blueprint) addMount(field string, mount events.Mount, options *events.ClusterOptions) *events.Error {
	volume := corev1.Volume{Name: "mount-" + strconv.Itoa(len(b.pod.Volumes))}
	switch {
	case mount.Secret != "" && slices.Contains(options.Secrets, mount.Secret):
		volume.Secret = &corev1.SecretVolumeSource{SecretName: mount.Secret}
	case slices.Contains(options.ConfigMaps, mount.ConfigMap):
		volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: mount.ConfigMap}}
	default:
		return events.FieldErrorf(field, "add %q to the cluster's secrets or configMaps", cmp.Or(mount.Secret, mount.ConfigMap))
	}
	main, at := &b.pod.Containers[0], path.Clean(mount.MountPath)
	for _, other := range main.VolumeMounts {
		if strings.HasPrefix(other.MountPath+"/", strings.TrimSuffix(at, "/")+"/") {
			return events.FieldErrorf(field+".mountPath", "%s would hide the volume at %s", at, other.MountPath)
		}
	}
	b.pod.Volumes = append(b.pod.Volumes, volume)
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: at, SubPath: mount.SubPath, ReadOnly: true})
	return nil
}

func quantity(field, text string) (resource.Quantity, *events.Error) {
	parsed, err := resource.ParseQuantity(text)
	if err != nil || parsed.Sign() < 0 {
		return parsed, events.FieldErrorf(field, "%q is not a quantity such as 4, 500m or 16Gi", text)
	}
	return parsed, nil
}

func requirements(field string, given *events.Resources) (required corev1.ResourceRequirements, invalid *events.Error) {
	if given == nil {
		return required, nil
	}
	required = corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, text := range given.Limits {
		if required.Limits[corev1.ResourceName(name)], invalid = quantity(field+".limits."+name, text); invalid != nil {
			return required, invalid
		}
	}
	for name, text := range given.Requests {
		if required.Requests[corev1.ResourceName(name)], invalid = quantity(field+".requests."+name, text); invalid != nil {
			return required, invalid
		}
	}
	return required, nil
}

// statefulSet returns a member's workload.
func (b *blueprint) statefulSet(c *records.Cluster, m *member) *appsv1.StatefulSet {
	pod := b.pod.DeepCopy()
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: m.name},
	}})
	pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{m.KubernetesNodeName}},
		}}},
	}}}
	if m.Role == events.BE {
		pod.Containers[0].Env = append(pod.Containers[0].Env, corev1.EnvVar{Name: "FE_QUERY_PORT", Value: strconv.Itoa(int(fePorts(c)[starrocks.QueryPort]))})
	}
	labels, annotations := memberLabels(c, m), map[string]string{revisionAnnotation: b.revision}
	set := &appsv1.StatefulSet{ObjectMeta: objectMeta(c, m.name, labels), Spec: appsv1.StatefulSetSpec{
		Replicas:            new(int32(1)),
		ServiceName:         peersName(c, m.Role),
		Selector:            &metav1.LabelSelector{MatchLabels: labels},
		PodManagementPolicy: appsv1.ParallelPodManagement,
		// Only Paddock knows when a restart is safe.
		UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		Template:       corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations}, Spec: *pod},
	}}
	set.Annotations = annotations
	if m.ordinal > 0 {
		set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: m.ordinal}
	}
	return set
}

// fePorts returns the FEs' ports, which are checked at creation and never change.
func fePorts(c *records.Cluster) map[string]int32 {
	conf, _ := starrocks.NewConf(c.StarRocksConfig, events.FE)
	return conf.Ports
}
