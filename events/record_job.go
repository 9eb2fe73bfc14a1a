package events

import "time"

// JobPhase is how far a job has come.
type JobPhase string

// The phases of a job.
const (
	JobPhaseWaiting   JobPhase = "Waiting"
	JobPhaseSubmitted JobPhase = "Submitted"
	JobPhaseRunning   JobPhase = "Running"
	JobPhaseSucceeded JobPhase = "Succeeded"
	JobPhaseFailed    JobPhase = "Failed"
	JobPhaseCancelled JobPhase = "Cancelled"
)

// Job is a Spark application or a piece of SQL, run on a cluster.
type Job struct {
	OperationID string   `json:"operationId"`
	Engine      Engine   `json:"engine"`
	ClusterName string   `json:"clusterName"`
	Phase       JobPhase `json:"phase"`
	Message     string   `json:"message"`
	// ResourceRef is the job's Kubernetes object, as "namespace/name".
	ResourceRef string            `json:"resourceRef"`
	Labels      map[string]string `json:"labels"`
	Attempts    int               `json:"attempts"`
	ExitCode    *int              `json:"exitCode,omitempty"`
	Archive     Archive           `json:"archive"`
	CreatedAt   time.Time         `json:"createdAt"`
	SubmittedAt *time.Time        `json:"submittedAt,omitempty"`
	StartedAt   *time.Time        `json:"startedAt,omitempty"`
	CompletedAt *time.Time        `json:"completedAt,omitempty"`
}

// Archive says whether a job's result has reached the archive endpoint.
type Archive struct {
	State string `json:"state"`
}

// Ended reports whether the job has reached its last phase.
func (j *Job) Ended() bool { return j.CompletedAt != nil }

// JobKey names a job in an event's subject attribute, as "job/op-…".
func JobKey(operationID string) string { return "job/" + operationID }
