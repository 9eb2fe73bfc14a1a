package records

import (
	"time"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
)

// Job is written by job-submitter, in the commit that accepts its request.
type Job struct {
	events.Job
	// Seq is the request's place in the request stream.
	Seq uint64 `json:"seq"`
	// ClusterUID is set by the commit that admits the job, which is guarded on the cluster's record.
	ClusterUID string `json:"clusterUid,omitempty"`
	// LogPending means that the job has ended but its pods' log is not yet
	// saved or given up on. Until then no clean-up may remove them.
	LogPending bool `json:"logPending,omitempty"`
	// ReadyForEviction is the operation whose Eviction has been answered by saving the log so far.
	ReadyForEviction string `json:"readyForEviction,omitempty"`
}

// Jobs are keyed by operation id, and indexed by their cluster's key.
var Jobs = ledger.NewTable(ledger.Schema[Job]{
	Kind:  "job",
	Key:   func(j *Job) string { return j.OperationID },
	Ended: func(j *Job) bool { return j.Ended() && !j.LogPending },
	Index: func(j *Job) []string { return []string{events.ClusterKey(j.Engine, j.ClusterName)} },
})

// LogPatience is how long a pod's removal waits for its log to be saved.
const LogPatience = time.Minute

// Eviction is inventory's notice that a drain is about to evict a job's pods.
// Job-submitter saves the log so far and sets Job.ReadyForEviction; inventory
// waits LogPatience for that. It deletes the notice when the job has ended, or
// when the drain is over without having hit it.
type Eviction struct {
	JobID string `json:"jobId"`
	// OperationID is the scale-in or release.
	OperationID string    `json:"operationId"`
	NoticedAt   time.Time `json:"noticedAt"`
	// Hit means that a pod was evicted, or that there was none to evict: the
	// job must end, with the eviction as its reason.
	Hit bool `json:"hit,omitempty"`
}

// Evictions are keyed by job, and indexed by operation.
var Evictions = ledger.NewTable(ledger.Schema[Eviction]{
	Kind:  "eviction",
	Key:   func(e *Eviction) string { return e.JobID },
	Index: func(e *Eviction) []string { return []string{e.OperationID} },
})
