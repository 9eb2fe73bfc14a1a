package jobsubmitter

import (
	"encoding/json"
	"maps"
	"net"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/starrocks"
)

const (
	sqlContainer = "mysql"
	// sqlAnnotation carries the SQL to the pod, which mounts it as a file. A job is then one object, created once.
	sqlAnnotation = kube.Prefix + "sql"
	// mostSQL leaves others some of the 256 KiB that a pod's annotations may take.
	mostSQL = 250 << 10
)

// sqlScript passes a stop on as an interrupt, on which the client has the server kill the running
// statement. The error alone becomes the failure's message, so that no query's rows reach an event.
const sqlScript = `mysql "$@" </sql/job.sql 2>/dev/termination-log &
trap 'kill -INT $!; wait $!; exit 143' TERM
wait $!
code=$?
cat /dev/termination-log >&2
exit $code`

// sqlEngine runs a job as a Kubernetes Job, with the mysql client of the FE image.
type sqlEngine struct{}

func (sqlEngine) parse(raw json.RawMessage) (spec events.SQLSpec, failure *events.Error) {
	if err := json.Unmarshal(raw, &spec); err != nil {
		return spec, events.FieldErrorf("jobSpec", "%v", err)
	}
	if len(spec.SQL) > mostSQL {
		return spec, events.FieldErrorf("jobSpec.sql", "it has %d bytes, and the limit is 250 KiB; split it into several jobs", len(spec.SQL))
	}
	return spec, nil
}

func (e sqlEngine) check(raw json.RawMessage) *events.Error {
	_, failure := e.parse(raw)
	return failure
}

// room is none: the BEs do the work, and may have been given all that their nodes have.
func (sqlEngine) room(*records.Job, *records.Cluster) (records.Room, *events.Error) {
	return records.Room{}, nil
}

func (e sqlEngine) build(job *records.Job, cluster *records.Cluster) (*unstructured.Unstructured, []string, *events.Error) {
	spec, failure := e.parse(job.Spec)
	if failure != nil {
		return nil, nil, failure
	}
	if cluster.Endpoints == nil {
		return nil, nil, events.Errorf(events.ClusterUnavailable, "the cluster %s has no endpoint", cluster.Key())
	}
	labels := kube.Labels(cluster.UID)
	labels[kube.JobLabel] = job.OperationID
	podLabels := maps.Clone(labels)
	podLabels[starrocks.RoleLabel] = starrocks.SQLRole
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: job.OperationID, Labels: labels},
		Spec: batchv1.JobSpec{
			// Nobody can tell how much of a failed script has taken effect.
			BackoffLimit:         new(int32(0)),
			PodReplacementPolicy: new(batchv1.Failed),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: podLabels, Annotations: map[string]string{sqlAnnotation: spec.SQL}},
				Spec:       sqlPod(cluster, spec.Database),
			},
		},
	})
	if err != nil {
		return nil, nil, events.Errorf(events.JobFailed, "encode the Job: %v", err)
	}
	return &unstructured.Unstructured{Object: fields}, nil, nil
}

func sqlPod(cluster *records.Cluster, database string) corev1.PodSpec {
	host, port, _ := net.SplitHostPort(cluster.Endpoints.MySQL) // the engine has joined them
	args := []string{
		"--host=" + host, "--port=" + port, "--user=root", "--connect-timeout=10", "--skip-reconnect",
		"--batch", "--unbuffered", "--quick", "--default-character-set=utf8mb4",
		// The SQL stays SQL: it keeps its hints, and cannot run the client's own commands or read its files.
		"--comments", "--binary-mode", "--local-infile=0",
	}
	if database != "" {
		// Kubernetes would expand $(NAME).
		args = append(args, "--database="+strings.ReplaceAll(database, "$", "$$"))
	}
	fes := kube.Labels(cluster.UID)
	fes[starrocks.RoleLabel] = string(events.FE)
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name: sqlContainer, Image: starrocks.Component(cluster.StarRocksConfig, events.FE).Image,
			Command: []string{"sh", "-c", sqlScript, sqlContainer}, Args: args,
			Env:          []corev1.EnvVar{starrocks.PasswordEnv(cluster.Endpoints.PasswordSecret)},
			VolumeMounts: []corev1.VolumeMount{{Name: "sql", MountPath: "/sql", ReadOnly: true}},
		}},
		Volumes: []corev1.Volume{{Name: "sql", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
			Items: []corev1.DownwardAPIVolumeFile{{Path: "job.sql", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + sqlAnnotation + "']"}}},
		}}}},
		NodeSelector: map[string]string{kube.OwnerKey: cluster.UID},
		Tolerations:  kube.Tolerations(cluster.UID, cluster.Tolerations),
		// An FE's node has the image, and a job there holds up no BE's scale-in.
		Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: fes}},
		}}}},
		ImagePullSecrets:              starrocks.PullSecrets(cluster.StarRocksConfig),
		TerminationGracePeriodSeconds: new(int64(10)),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
	}
}

func (sqlEngine) observe(object *unstructured.Unstructured, pods []*corev1.Pod) status {
	var job batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &job); err != nil {
		return status{message: "the Job's status cannot be read: " + shorten(err.Error())}
	}
	seen := status{container: sqlContainer, message: "the Job has no pod yet"}
	if time.Since(job.CreationTimestamp.Time) > 10*time.Second {
		seen.message += "; see its Events for a quota or a policy that refuses one"
	}
	for _, pod := range pods {
		if !metav1.IsControlledBy(pod, &job) {
			continue
		}
		seen.driver, seen.attempts, seen.message = pod, 1, "its pod is starting"
		if pod.Status.Phase != corev1.PodPending {
			seen.started, seen.message = true, ""
		}
		// The Job's own status follows a second or so later, and can only agree.
		switch pod.Status.Phase {
		case corev1.PodSucceeded:
			seen.ended = events.JobPhaseSucceeded
		case corev1.PodFailed:
			seen.ended = events.JobPhaseFailed
		default:
		}
		return seen
	}
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			seen.ended, seen.attempts, seen.started, seen.message = events.JobPhaseSucceeded, 1, true, ""
		case condition.Type == batchv1.JobFailed:
			seen.ended, seen.attempts, seen.message = events.JobPhaseFailed, 1, "its pod is gone; some of the SQL may have run"
		}
	}
	return seen
}
