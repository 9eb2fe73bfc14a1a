package inventory

import (
	"slices"
	"strings"
	"time"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/operation"
	"github.com/paddock-project/paddock/pkg/records"
)

// earlier answers what the requests published before an operation may still
// do to a node. Each method returns the reason to wait, or "". Waits point
// only backwards in the request stream, so they cannot form a cycle.
type earlier struct {
	r  ledger.Reader
	op *records.Operation
	// age is how long ago the operation was accepted.
	age time.Duration
	// intake holds a reason to wait by cluster service. It is read first, since it vouches for what is read after it.
	intake map[string]string
	// requests caches the decoded requests by resource or noun.
	requests map[string][]earlierRequest
}

// courtesy is how long an operation stands back for an earlier request that
// might want its node but does not name it. That one may be stuck for long.
const courtesy = 10 * time.Second

type earlierRequest struct {
	*records.Operation
	request events.Request
}

func earlierThan(tx *ledger.Tx, op *records.Operation) *earlier {
	e := &earlier{r: tx, op: op, age: tx.Now().Sub(op.CreatedAt), intake: map[string]string{}, requests: map[string][]earlierRequest{}}
	for _, service := range []string{records.SparkCluster, records.StarRocksCluster} {
		// A service that has never run is not part of this installation.
		if ledger.Heads.Peek(tx, service) != nil && !operation.TakenIn(tx, op, service) {
			e.intake[service] = "Waiting for " + service + " to take in earlier requests"
		}
	}
	return e
}

// on returns the earlier requests on a resource or noun, but for those behind a
// drain that is waiting for work to end: that must hold up nothing else.
func (e *earlier) on(resourceOrNoun string) []earlierRequest {
	requests, known := e.requests[resourceOrNoun]
	if known {
		return requests
	}
	for _, op := range operation.Earlier(e.r, resourceOrNoun, e.op.Seq) {
		patient := slices.ContainsFunc(drains.Find(e.r, op.ResourceRef), func(d *drain) bool { return d.Busy && d.Drain == events.DrainWait })
		if request, err := operation.Request(op); err == nil && !patient {
			requests = append(requests, earlierRequest{op, request})
		}
	}
	e.requests[resourceOrNoun] = requests
	return requests
}

func (q earlierRequest) reason() string {
	return "Waiting for " + q.OperationID + " (" + string(q.Kind) + " of " + q.ResourceRef + "), which was sent earlier"
}

// mayChange is about a node request.
func (e *earlier) mayChange(nodeName string) string {
	if requests := e.on(events.NodeKey(nodeName)); len(requests) > 0 {
		return requests[0].reason()
	}
	return ""
}

// mayOffer is about a node request that could make another node match a selector.
func (e *earlier) mayOffer(selector map[string]string) string {
	for _, q := range e.on("node") {
		switch request := q.request.(type) {
		case *events.NodeUpdate:
			return q.reason()
		case *events.NodeAdd:
			if couldMatch(selector, request) {
				return q.reason()
			}
		}
	}
	return ""
}

// couldMatch allows for the labels that are not known before the Node object is seen.
func couldMatch(selector map[string]string, add *events.NodeAdd) bool {
	for key, wanted := range selector {
		value, given := add.Labels[key]
		unknown := add.SSHSecretRef == "" || add.JoinCommandOverride != "" || strings.Contains(key, "kubernetes.io/")
		if given && value != wanted || !given && !unknown {
			return false
		}
	}
	return true
}

// mayFree is about the cluster that holds a node letting it go.
func (e *earlier) mayFree(n *records.Node) string {
	for _, q := range e.on(n.Cluster.String()) {
		var named []string
		switch request := q.request.(type) {
		case *events.SparkRelease, *events.StarRocksRelease:
		case *events.SparkScaleIn:
			named = request.NodeIDs
		case *events.StarRocksScaleIn:
			named = request.NodeIDs
		default:
			continue
		}
		if len(named) == 0 || slices.Contains(named, n.NodeName) {
			return q.reason()
		}
	}
	if c := records.Clusters.Peek(e.r, n.Cluster.String()); c != nil && c.Change != nil {
		staying := slices.ContainsFunc(c.In(records.Active), func(m records.Member) bool { return m.NodeName == n.NodeName })
		if !staying && (c.Change.Undoing != nil || c.Change.Step == records.Returning) {
			return "Waiting for " + c.Key() + " to give " + n.NodeName + " back"
		}
	}
	return e.intake[records.Taker(string(n.Cluster.Engine))]
}

// mayClaim is about a create or scale-out that has yet to be given its nodes.
func (e *earlier) mayClaim(n *records.Node) string {
	for _, engine := range []events.Engine{events.Spark, events.StarRocks} {
		for _, q := range e.on(string(engine)) {
			if e.claiming(q) && e.wants(q, n) {
				return q.reason()
			}
		}
		if wait := e.intake[records.Taker(string(engine))]; wait != "" && e.age < courtesy {
			return wait
		}
	}
	return ""
}

func (e *earlier) claiming(q earlierRequest) bool {
	if c := claims.Peek(e.r, q.OperationID); c != nil {
		return len(c.Nodes) == 0
	}
	return q.Phase == events.OperationPending || q.Step == string(records.Checking) || q.Step == string(records.Claiming)
}

func (e *earlier) wants(q earlierRequest, n *records.Node) bool {
	var asked events.ScaleOut
	switch r := q.request.(type) {
	case *events.SparkCreate:
		asked = events.ScaleOut{NodeIDs: r.NodeIDs, Count: r.Count, Selector: r.Selector}
	case *events.StarRocksCreate:
		asked = events.ScaleOut{NodeIDs: slices.Concat(r.FENodeIDs, r.BENodeIDs), Count: r.FECount + r.BECount, Selector: r.Selector}
	case *events.SparkScaleOut:
		asked = r.ScaleOut
	case *events.StarRocksScaleOut:
		asked = r.ScaleOut
	}
	if c := records.Clusters.Peek(e.r, q.ResourceRef); asked.Selector == nil && c != nil && !c.Ended() {
		asked.Selector = c.Selector
	}
	return slices.Contains(asked.NodeIDs, n.NodeName) || asked.Count > 0 && e.age < courtesy && matches(asked.Selector, n)
}
