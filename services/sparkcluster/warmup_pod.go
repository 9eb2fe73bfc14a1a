package sparkcluster

import (
	"cmp"
	_ "embed"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/sparkapp"
	"github.com/paddock-project/paddock/pkg/tenancy"
)

const (
	componentLabel = "app.kubernetes.io/component"
	warmUp         = "warm-up"
	// causeMarker is where, in the script's output, the reason for a failure starts.
	causeMarker = "--- cause\n"
	// sparkUser is the user of the official images.
	sparkUser = 185
)

//go:embed warmup.sh
var warmUpScript string

// warmth is what a warm node has: an image, and a directory of packages.
type warmth struct{ image, packages string }

func warmthOf(uid string, config *events.SparkConfig) warmth {
	if config == nil {
		return warmth{}
	}
	w := warmth{image: sparkapp.ImageFor(config.Image, config.SparkVersion)}
	if cache := sparkapp.CacheOf(uid, config); len(cache.Packages) > 0 {
		w.packages = cache.Directory()
	}
	return w
}

// warmUpName differs for each operation, so one that is tried again does not inherit a failure.
func warmUpName(c *records.Cluster, member records.Member) string {
	return kube.Name(warmUp+"-"+member.NodeName+" "+member.AssignmentID+" "+c.Change.OperationID, 40)
}

func warmUpPod(c *records.Cluster, member records.Member, account metav1.Object) *corev1.Pod {
	config := c.Wanted().SparkConfig
	wanted := warmthOf(c.UID, config)
	pod := &corev1.Pod{
		ObjectMeta: tenancy.Meta(c, warmUpName(c, member)),
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(1)),
			ServiceAccountName:            account.GetName(),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			NodeSelector:                  map[string]string{kube.OwnerKey: c.UID},
			Affinity:                      onNode(member.KubernetesNodeName),
			// A cordoned member will take work again, and must be warm by then.
			Tolerations: append(kube.HelperTolerations(c.UID, c.Wanted().Tolerations), corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}),
			Containers: []corev1.Container{{
				Name: warmUp, Image: wanted.image, ImagePullPolicy: corev1.PullIfNotPresent,
				Command:                  []string{"/bin/sh", "-c", "true"},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				// It requests nothing, so that it fits on a node that jobs have filled.
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}},
					Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("1536Mi")},
				},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(sparkUser)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
	pod.Labels[componentLabel], pod.Labels[kube.AssignmentLabel] = warmUp, member.AssignmentID
	// Inventory knows a helper by this owner.
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: account.GetName(), UID: account.GetUID(), Controller: new(true)}}
	for _, name := range config.ImagePullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if wanted.packages != "" {
		resolvePackages(pod, sparkapp.CacheOf(c.UID, config), cmp.Or(warmthOf(c.UID, c.SparkConfig).packages, wanted.packages))
	}
	return pod
}

// resolvePackages has a warm-up pod fill the cache. keep is the directory that jobs are using meanwhile.
func resolvePackages(pod *corev1.Pod, cache sparkapp.Cache, keep string) {
	container := &pod.Spec.Containers[0]
	container.Command = []string{"/bin/sh", "-c", verbatim(warmUpScript), warmUp}
	container.Args = []string{sparkapp.CacheMount, cache.Directory(), keep}
	for _, option := range cache.SubmitOptions() {
		container.Args = append(container.Args, verbatim(option))
	}
	volume, mount := cache.Volume(false)
	pod.Spec.Volumes, container.VolumeMounts = []corev1.Volume{volume}, []corev1.VolumeMount{mount}
	// The kubelet creates the directory for root, and what an earlier cluster left in it may be anyone's.
	security := container.SecurityContext
	security.RunAsUser, security.RunAsNonRoot = new(int64(0)), nil
	security.Capabilities.Add = []corev1.Capability{"DAC_OVERRIDE", "FOWNER"}
}

// verbatim keeps the kubelet from expanding $(NAME) and $$ in an argument.
func verbatim(argument string) string {
	return strings.NewReplacer("$$", "$$$$", "$(", "$$(").Replace(argument)
}

func onNode(name string) *corev1.Affinity {
	term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}}}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
	}}
}
