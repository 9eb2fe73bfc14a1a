package chaos

import (
	"bytes"
	"encoding/base64"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
)

// These checks cover every moment of a run, by replaying the events and Kubernetes' history.

func (r *run) checkOperations(story []client.Event) {
	accepted, ended := map[string]int{}, map[string]int{}
	for _, event := range story {
		id := event.OperationID
		switch kind := event.Kind(); {
		case !strings.HasPrefix(string(kind), "operation."):
		case ended[id] > 0:
			r.violate(9, "%s has %s after its end", id, kind)
		case kind == events.OnOperationAccepted.Kind:
			accepted[id]++
		case kind != events.OnOperationProgressed.Kind:
			ended[id]++
		}
	}
	for id := range r.acknowledged {
		if accepted[id] != 1 || ended[id] != 1 {
			r.violate(9, "%s was accepted %d times and ended %d times", id, accepted[id], ended[id])
		}
	}
}

func (r *run) checkLoans(story []client.Event) {
	// holder is by node, and lentTo, which gives the operation, by assignment.
	holder, lentTo := map[string]events.Assignment{}, map[string]string{}
	for _, event := range story {
		switch event.Kind() {
		case events.OnAssignCompleted.Kind:
			assign := must(events.OnAssignCompleted.Decode(&event.Event))
			wanted := 0
			for _, want := range assign.Wants {
				wanted += want.Count + len(want.NodeIDs)
			}
			if len(assign.Nodes) != wanted {
				r.violate(2, "%s wanted %d nodes and got %d", event.OperationID, wanted, len(assign.Nodes))
			}
			for _, node := range assign.Nodes {
				if _, held := holder[node.NodeName]; held {
					r.violate(1, "%s went to %s while it was lent", node.NodeName, assign.Cluster.Key())
				}
				if lentTo[node.AssignmentID] != "" {
					r.violate(5, "the assignment id %s was used again", node.AssignmentID)
				}
				holder[node.NodeName], lentTo[node.AssignmentID] = node, event.OperationID
			}
		case events.OnUnassignCompleted.Kind:
			for _, node := range must(events.OnUnassignCompleted.Decode(&event.Event)).Nodes {
				if holder[node.NodeName].AssignmentID != node.AssignmentID {
					r.violate(5, "%s ended a loan of %s that was not the current one", event.OperationID, node.NodeName)
				}
				delete(holder, node.NodeName)
			}
		}
	}
	r.checkUndoing(story, lentTo)
}

// checkUndoing finds the loans of operations that did not succeed, and that someone else had to end.
func (r *run) checkUndoing(story []client.Event, lentTo map[string]string) {
	unsuccessful := map[string]bool{}
	for _, op := range endings(story) {
		// StarRocks may refuse to let go of a new member, and a release may take over from its undo.
		unsuccessful[op.OperationID] = op.Phase != events.OperationSucceeded && op.Request.Type != events.StarRocksScaleOut{}.Kind().Type()
	}
	for _, event := range story {
		if event.Kind() == events.OnUnassignCompleted.Kind {
			for _, node := range must(events.OnUnassignCompleted.Decode(&event.Event)).Nodes {
				if lentTo[node.AssignmentID] == event.OperationID || r.evicts(event.OperationID) {
					delete(lentTo, node.AssignmentID)
				}
			}
		}
	}
	for assignment, id := range lentTo {
		if unsuccessful[id] {
			r.violate(2, "%s did not succeed, and did not give back the loan %s", id, assignment)
		}
	}
}

func (r *run) evicts(operationID string) bool {
	return bytes.Contains(r.acknowledged[operationID].data, []byte(`"drain":"evict"`))
}

// checkPlacement holds each version of a pool node against the job pods that then ran on it.
func (r *run) checkPlacement() {
	running := map[types.UID]*podVersion{}
	r.history.replay(func(v version) {
		switch {
		case v.pod != nil && v.pod.running:
			running[v.pod.uid] = v.pod
		case v.pod != nil:
			delete(running, v.pod.uid)
		case !slices.Contains(r.pool, v.node.name): // faults strip the spares' taints
		case v.node.label == "" || !v.node.ownedBy(v.node.label):
			r.violate(1, "%s had the label %q and the taints %q at revision %d", v.node.name, v.node.label, v.node.owners, v.revision)
		case v.node.label != "idle" && !r.history.nearGap(v):
			for _, pod := range running {
				if pod.node == v.node.name && pod.clusterUID != v.node.label {
					r.violate(3, "%s went to %s while %s of %s ran on it", v.node.name, v.node.label, pod.name, pod.clusterUID)
				}
			}
		}
	})
}

// checkReleases finds a release that got through its drain-check while a job of the cluster's was unfinished.
func (r *run) checkReleases(story []client.Event) {
	unfinished := map[string]string{} // the cluster, by job
	for _, event := range story {
		switch event.Kind() {
		case events.OnJobSubmitted.Kind:
			job := must(events.OnJobSubmitted.Decode(&event.Event))
			unfinished[job.OperationID] = events.ClusterKey(job.Engine, job.ClusterName)
		case events.OnJobFinished.Kind:
			delete(unfinished, must(events.OnJobFinished.Decode(&event.Event)).OperationID)
		case events.OnDrainCheckPassed.Kind:
			check := must(events.OnDrainCheckPassed.Decode(&event.Event))
			for id, cluster := range unfinished {
				if check.Release && cluster == check.Cluster.Key() {
					r.violate(3, "the release of %s went ahead while %s was unfinished", cluster, id)
				}
			}
		}
	}
}

func (r *run) checkJobs(story []client.Event) {
	interrupted, evicting := map[string]bool{}, map[string]bool{}
	r.history.replay(func(v version) {
		if v.pod != nil && v.pod.driver && v.pod.running && v.pod.terminating {
			interrupted[v.pod.job] = true
		}
	})
	for _, check := range dataOf(story, events.OnDrainCheckRequested) {
		evicting[check.Cluster.Key()] = evicting[check.Cluster.Key()] || check.Drain == events.DrainEvict
	}
	for _, finished := range dataOf(story, events.OnJobFinished) {
		id, job := finished.OperationID, r.Job(finished.OperationID)
		if objects := len(r.history.objects[id]); objects > 1 {
			r.violate(7, "%s was submitted %d times", id, objects)
		}
		if r.tampered[id] {
			continue
		}
		asked := job.Phase == events.JobPhaseCancelled || job.Reason == events.JobDeadlineExceeded || job.Reason == events.JobStartTimeout
		evicted := evicting[events.ClusterKey(job.Engine, job.ClusterName)]
		if disturbed := interrupted[id] || job.Reason == events.JobEvicted || job.Reason == events.JobDeleted; disturbed && !asked && !evicted {
			r.violate(3, "%s was disturbed although nobody asked for that: %s", id, job.Message)
		}
		if job.StartedAt != nil && !slices.ContainsFunc(job.Logs, func(log events.JobLog) bool { return log.State == events.LogSaved }) {
			r.violate(7, "%s (%s) ran, and its log was not saved: %+v", id, job.Message, job.Logs)
		}
	}
}

func (r *run) checkTablets(story []client.Event) {
	checked := map[string]bool{}
	for _, assign := range dataOf(story, events.OnAssignCompleted) {
		if checked[assign.Cluster.UID] {
			continue
		}
		checked[assign.Cluster.UID] = true
		for i, founded := range r.StarRocks.Founded(assign.Cluster.UID) {
			if lost := founded.Snapshot().Lost; len(lost) > 0 || i > 0 {
				r.violate(8, "%s was founded %d times, and lost the tablets %v", assign.Cluster.Key(), i+1, lost)
			}
		}
	}
}

func (r *run) checkSecrecy(story []client.Event) {
	places := map[string][]byte{}
	for _, event := range story {
		places["the event "+event.ID] = event.Data
	}
	places["the ledger"] = r.dumpRecords()
	for _, p := range r.Paddock.Processes() {
		places[p.LogFile] = []byte(p.Log())
		places["the command line behind "+p.LogFile], _ = os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/cmdline") // Linux only
	}
	for place, text := range places {
		if bytes.Contains(text, []byte(r.secretValue)) || bytes.Contains(text, base64.RawStdEncoding.AppendEncode(nil, []byte(r.secretValue[:24]))) {
			r.violate(10, "a Secret's value is in %s", place)
		}
	}
}
