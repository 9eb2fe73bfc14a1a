package sparkcluster

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

type stateKind int

const (
	unseen stateKind = iota
	working
	// failing is a fault that the kubelet tries again by itself.
	failing
	failed
	warm
)

// podState is how far a warm-up pod has come, in the kubelet's or scheduler's own words.
type podState struct {
	kind stateKind
	why  string
}

var waitingReasons = map[string]stateKind{
	"InvalidImageName": failed, "ErrImageNeverPull": failed,
	"ErrImagePull": failing, "ImagePullBackOff": failing, "ImageInspectError": failing, "RegistryUnavailable": failing,
	"SignatureValidationFailed": failing, "CreateContainerError": failing, "CreateContainerConfigError": failing,
}

// stateOf reads a warm-up pod, which may be nil.
func stateOf(pod *corev1.Pod) podState {
	const pulling = "pulling the image"
	switch {
	case pod == nil:
		return podState{unseen, pulling}
	case pod.Status.Phase == corev1.PodSucceeded:
		return podState{kind: warm}
	case pod.DeletionTimestamp != nil: // it is started again once it has gone
		return podState{working, "its pod was deleted"}
	case turnedAway(pod):
		return podState{working, "its kubelet has yet to see the node's new label"}
	}
	for _, container := range pod.Status.ContainerStatuses {
		switch state := container.State; {
		case container.Name != warmUp:
		case state.Terminated != nil && state.Terminated.ExitCode == 0: // a site's injected sidecar may run on
			return podState{kind: warm}
		case state.Terminated != nil:
			return podState{failed, because(fmt.Sprintf("exit code %d", state.Terminated.ExitCode), cmp.Or(causeIn(state.Terminated.Message), pod.Status.Message, state.Terminated.Reason))}
		case state.Waiting != nil && waitingReasons[state.Waiting.Reason] != 0:
			return podState{waitingReasons[state.Waiting.Reason], because(state.Waiting.Reason, state.Waiting.Message)}
		case state.Running != nil:
			return podState{working, "resolving packages"}
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return podState{failed, because(cmp.Or(pod.Status.Reason, "its pod failed"), pod.Status.Message)}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return podState{working, because(condition.Reason, condition.Message)}
		}
	}
	return podState{working, pulling}
}

// turnedAway reports whether the kubelet refused a pod that the scheduler gave it.
// It judges by its own copy of the Node, which can be behind a label set a moment ago.
func turnedAway(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "NodeAffinity"
}

func causeIn(logTail string) string {
	if _, cause, found := strings.Cut(logTail, causeMarker); found {
		return cause
	}
	return logTail
}

func because(reason, message string) string {
	if message = strings.Join(strings.Fields(message), " "); message == "" {
		return reason
	}
	return reason + ": " + message
}
