package jobsubmitter

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/sparkapp"
)

const sparkDriverContainer = "spark-kubernetes-driver"

// sparkEngine runs a job as a SparkApplication.
type sparkEngine struct{}

func (sparkEngine) check(spec json.RawMessage) *events.Error {
	_, failure := sparkapp.Parse(spec)
	return failure
}

func (sparkEngine) application(job *records.Job, cluster *records.Cluster) (*sparkapp.Application, *events.Error) {
	spec, failure := sparkapp.Parse(job.Spec)
	if failure != nil {
		return nil, failure
	}
	return spec.Build(&cluster.Cluster, job.OperationID, job.OperationID)
}

func (e sparkEngine) room(job *records.Job, cluster *records.Cluster) (records.Room, *events.Error) {
	app, failure := e.application(job, cluster)
	if failure != nil {
		return records.Room{}, failure
	}
	return records.Room{Driver: sizeOf(app.Needs.Driver), Executor: sizeOf(app.Needs.Executor), Executors: app.Needs.Executors}, nil
}

func sizeOf(requests corev1.ResourceList) records.Size {
	return records.Size{MilliCPU: requests.Cpu().MilliValue(), Memory: requests.Memory().Value()}
}

func (e sparkEngine) build(job *records.Job, cluster *records.Cluster) (*unstructured.Unstructured, []string, *events.Error) {
	app, failure := e.application(job, cluster)
	if failure != nil {
		return nil, nil, failure
	}
	return app.Object, app.Warnings, nil
}

func (sparkEngine) observe(object *unstructured.Unstructured, pods []*corev1.Pod) status {
	app, err := sparkapp.StatusOf(object)
	if err != nil {
		return status{message: "the application's status cannot be read: " + shorten(err.Error())}
	}
	seen := status{attempts: app.ExecutionAttempts, driver: sparkDriver(app, pods), container: sparkDriverContainer}
	if pod := seen.driver; pod != nil && len(pod.Spec.Containers) > 0 &&
		!slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == seen.container }) {
		seen.container = pod.Spec.Containers[0].Name // as Spark itself chooses
	}
	cause := essence(app.ApplicationState.ErrorMessage)
	switch state := app.ApplicationState.State; state {
	case sparkapp.New:
		seen.message = "the Spark operator has yet to pick the application up (it must be running, and watch the namespace " + object.GetNamespace() + ")"
	case sparkapp.Submitted:
		seen.message = "the driver pod has not appeared"
	case sparkapp.SubmissionFailed:
		seen.reason, seen.message = events.JobSubmissionFailed, "spark-submit failed: "+cause
	case sparkapp.Running, sparkapp.Succeeding:
		seen.started = true
	case sparkapp.Completed:
		seen.started, seen.ended = true, events.JobPhaseSucceeded
	case sparkapp.Failed:
		seen.ended, seen.message = events.JobPhaseFailed, cause
		if app.ExecutionAttempts == 0 && app.SubmissionAttempts > 0 && seen.driver == nil {
			seen.reason, seen.message = events.JobSubmissionFailed, "spark-submit failed: "+cause
		}
	default:
		seen.message = joined("the application is "+string(state), cause)
	}
	return seen
}

// sparkDriver returns the driver of the attempt that the status is about.
func sparkDriver(app sparkapp.Status, pods []*corev1.Pod) (driver *corev1.Pod) {
	for _, pod := range pods {
		isDriver := pod.Name == app.DriverInfo.PodName || (app.DriverInfo.PodName == "" && pod.Labels[sparkapp.RoleLabel] == "driver")
		submission := pod.Labels[sparkapp.SubmissionIDLabel]
		if isDriver && (submission == "" || app.SubmissionID == "" || submission == app.SubmissionID) {
			driver = pod
		}
	}
	return driver
}

var (
	stackFrame = regexp.MustCompile(`^\s+(at |\.\.\. \d+ more)`)
	// errorLine skips log lines, which mention errors that did not stop spark-submit.
	errorLine = regexp.MustCompile(`(^|stderr: )(Exception in thread |Caused by: |Error: |[\w.$]+(Exception|Error)\b)`)
)

// essence cuts all that spark-submit printed to its exception and the root cause.
func essence(output string) string {
	var first, cause, last string
	for line := range strings.Lines(output) {
		if stackFrame.MatchString(line) || strings.TrimSpace(line) == "" {
			continue
		}
		last = line
		at := errorLine.FindStringSubmatchIndex(line)
		switch {
		case at == nil:
		case strings.HasPrefix(line, "Caused by: ") && first != "":
			cause = line
		case first == "" || strings.HasPrefix(line, "Exception in thread "):
			first, cause = line[at[4]:], ""
		}
	}
	return strings.TrimSpace(shorten(cmp.Or(first, last)) + " " + shorten(cause))
}
