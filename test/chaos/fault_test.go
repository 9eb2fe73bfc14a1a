package chaos

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/test/faultproxy"
	"github.com/paddock-project/paddock/test/harness"
	"github.com/paddock-project/paddock/test/install"
	"github.com/paddock-project/paddock/test/process"
)

type faultKind int

const (
	killService faultKind = iota
	pauseService
	killNATSLeader
	failCalls
	loseAnswers
	delayCalls
	deleteObject
	stripTaints
	restartAPIServer
	faultKinds
)

func (k faultKind) String() string {
	return [...]string{"kill", "pause", "nats-leader", "errors", "lost-answers", "delays", "deletion", "taints", "api-server"}[k]
}

// injectFaults lets a share of the requests go with each fault. It begins with one fault of each kind.
func (r *run) injectFaults(faults, operations int, allowed chan<- struct{}) map[faultKind]int {
	random, injected, released := rand.New(rand.NewPCG(*seed, 0)), map[faultKind]int{}, 0
	release := func(upTo int) {
		for r.sentCount.Load() < int64(released) {
			time.Sleep(20 * time.Millisecond)
		}
		for ; released < upTo; released++ {
			allowed <- struct{}{}
		}
	}
	for i := range faults {
		release(operations * (i + 1) / (faults + 1))
		kind := faultKind(i)
		if kind >= faultKinds {
			kind = pick(random, killService, killService, killService, pauseService, killNATSLeader, failCalls, loseAnswers, delayCalls, deleteObject, stripTaints)
			if random.IntN(50) == 0 { // it takes many times as long as the rest
				kind = restartAPIServer
			}
		}
		injected[kind]++
		// Each fault has its own stream, so that one which finds nothing to break does not shift the rest.
		r.inject(kind, rand.New(rand.NewPCG(*seed, random.Uint64())))
	}
	release(operations)
	return injected
}

func (r *run) inject(kind faultKind, random *rand.Rand) {
	// The fault strikes while the requests just let go are under way.
	time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
	lasts := time.Duration(200+random.IntN(1500)) * time.Millisecond
	service := pick(random, install.Inventory, install.SparkCluster, install.StarRocksCluster, install.JobSubmitter, install.Cleaner)
	rule := faultproxy.Rule{Match: faultproxy.Match{Service: pick(random, service, "")}}
	switch kind {
	case killService:
		replica := r.activeReplica(service)
		require.NoError(r.T, replica.Restart())
		require.NoError(r.T, replica.AwaitReady(r.Context()))
		return
	case pauseService:
		replica := r.activeReplica(service)
		replica.Pause()
		time.Sleep(lasts + 1500*time.Millisecond) // around the lease's two seconds
		replica.Resume()
		return
	case killNATSLeader:
		leader := r.natsLeader(pick(random, events.LedgerStream, events.LedgerStream, events.RequestStream))
		leader.Kill()
		time.Sleep(lasts)
		require.NoError(r.T, leader.Start())
		return
	case restartAPIServer:
		r.history.noteGap()
		require.NoError(r.T, r.Sandbox.RestartAPIServer(r.Context()))
		return
	case deleteObject:
		r.deleteSomething(random)
		return
	case stripTaints:
		strip := []byte(`{"metadata":{"labels":{"paddock.io/owner":null}},"spec":{"taints":null}}`)
		_, err := r.Kube.CoreV1().Nodes().Patch(r.Context(), pick(random, r.spares...), types.MergePatchType, strip, metav1.PatchOptions{})
		require.NoError(r.T, err)
		return
	case failCalls:
		rule.Status = pick(random, http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests)
	case loseAnswers:
		rule.Verbs, rule.Applied, rule.Drop = faultproxy.Writes, true, true
	default:
		rule.Delay = lasts / 2
	}
	fault := r.Proxy.Inject(rule)
	time.Sleep(lasts)
	fault.Remove()
}

// activeReplica returns the replica that holds a service's lease, or else the first.
func (r *run) activeReplica(service string) *install.Replica {
	holder := r.leaseHolder(service)
	for _, replica := range r.Paddock.Replicas() {
		if replica.Service == service && replica.PID() == holder {
			return replica
		}
	}
	return r.Paddock.Service(service)
}

// withStream waits for a stream to have a leader, which also keeps two servers from being down at once.
func (r *run) withStream(name string, use func(context.Context, jetstream.Stream) bool) {
	conn, err := nats.Connect(r.Paddock.ServiceURL)
	require.NoError(r.T, err)
	defer conn.Close()
	js := must(jetstream.New(conn))
	require.Eventually(r.T, func() bool {
		ctx, cancel := context.WithTimeout(r.T.Context(), time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, name)
		return err == nil && use(ctx, stream)
	}, harness.Patience, 50*time.Millisecond, "the stream %s does not recover", name)
}

func (r *run) leaseHolder(service string) (pid int) {
	r.withStream(events.LedgerStream, func(ctx context.Context, stream jetstream.Stream) bool {
		var lease struct{ Holder string }
		msg, err := stream.GetLastMsgForSubject(ctx, "paddock.record.lease."+service)
		if err != nil || json.Unmarshal(msg.Data, &lease) != nil {
			return false
		}
		pid, _ = strconv.Atoi(path.Base(lease.Holder)) // 0 if nobody holds it
		return true
	})
	return pid
}

func (r *run) natsLeader(streamName string) (leader *process.Process) {
	r.withStream(streamName, func(_ context.Context, stream jetstream.Stream) bool {
		cluster := stream.CachedInfo().Cluster
		number, err := strconv.Atoi(strings.TrimPrefix(cluster.Leader, "nats-"))
		if err == nil {
			leader = r.Paddock.NATS[number-1]
		}
		return err == nil && !slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
	})
	return leader
}

var (
	serviceAccounts = schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}
	roles           = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}
	secrets         = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	services        = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	networkPolicies = schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"}
	statefulSets    = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"}
	applications    = schema.GroupVersionResource{Group: "sparkoperator.k8s.io", Version: "v1beta2", Resource: "sparkapplications"}
	sqlJobs         = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	namespaces      = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	volumeClaims    = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}
	pods            = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
)

func (r *run) deleteSomething(random *rand.Rand) {
	resource := pick(random, serviceAccounts, roles, secrets, services, networkPolicies, statefulSets, applications)
	list, err := r.Dynamic.Resource(resource).List(r.Context(), metav1.ListOptions{LabelSelector: managed + "," + uidLabel + "!=" + decoyUID})
	require.NoError(r.T, err)
	if len(list.Items) == 0 {
		return
	}
	victim := pick(random, list.Items...)
	r.mu.Lock()
	r.tampered[victim.GetLabels()[jobLabel]] = true
	r.mu.Unlock()
	// Paddock may be deleting it too.
	_ = r.Dynamic.Resource(resource).Namespace(victim.GetNamespace()).Delete(r.Context(), victim.GetName(), metav1.DeleteOptions{})
}
