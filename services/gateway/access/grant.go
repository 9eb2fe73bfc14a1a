// Package access decides what a caller of the gateway may send and read.
//
// It is Paddock's own package and may change.
package access

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
)

const (
	nodeNoun = "node"
	jobNoun  = "job"
)

// Grant is what one caller may do.
type Grant struct {
	// Who names the caller in messages, as "the token etl".
	Who string
	// Source is that of the caller's requests that come without one.
	Source string

	unlimited bool
	readOnly  bool
	kinds     []events.RequestKind
	// clusters are patterns of "engine/name".
	clusters []string
	// sources are exact, or prefixes that end in "*".
	sources []string
}

// Unlimited is the grant of a loopback caller when there are no tokens.
func Unlimited() *Grant {
	return &Grant{Who: "a caller without a token", Source: events.BareSource, unlimited: true}
}

// NewGrant returns a grant for patterns of request kinds and of clusters, and one source.
func NewGrant(who, source string, requests, clusters []string) (*Grant, error) {
	g := &Grant{Who: who, Source: source, sources: []string{source}}
	var err error
	if g.kinds, err = matchKinds(requests); err != nil {
		return nil, err
	}
	if g.clusters, err = clusterPatterns(clusters); err != nil {
		return nil, err
	}
	onNodes := func(kind events.RequestKind) bool { return kind.Noun() == nodeNoun }
	switch {
	case len(g.clusters) == 0:
		return nil, errors.New(`clusters: is required, as [spark/etl-*], or ["*"] for all`)
	case slices.ContainsFunc(g.kinds, onNodes) && !g.allClusters():
		return nil, errors.New(`clusters: must be ["*"] with node requests, which bear on every cluster`)
	}
	return g, nil
}

// matchKinds gives node requests only to a pattern that names them: they run commands on machines.
func matchKinds(patterns []string) ([]events.RequestKind, error) {
	if len(patterns) == 0 {
		return nil, errors.New("requests: is required, as [job.*, spark.scale-out]")
	}
	var kinds []events.RequestKind
	for i, given := range patterns {
		pattern, before := string(events.RequestRef{Type: strings.TrimSpace(given)}.Kind()), len(kinds)
		var known []string
		for _, request := range events.NewRequests() {
			kind := request.Kind()
			known = append(known, string(kind))
			if matches(pattern, string(kind)) && (kind.Noun() != nodeNoun || strings.HasPrefix(pattern, nodeNoun+".")) {
				kinds = append(kinds, kind)
			}
		}
		if len(kinds) == before {
			return nil, fmt.Errorf("requests[%d]: %q matches no request%s", i, given, events.Suggest(pattern, known))
		}
	}
	return kinds, nil
}

var clusterPatternForm = regexp.MustCompile(`^(spark|starrocks|\*)/[\w.*?-]+$`)

func clusterPatterns(given []string) ([]string, error) {
	patterns := make([]string, len(given))
	for i, pattern := range given {
		if patterns[i] = strings.TrimSpace(pattern); !strings.Contains(pattern, "/") {
			patterns[i] = "*/" + patterns[i]
		}
		if !clusterPatternForm.MatchString(patterns[i]) {
			return nil, fmt.Errorf("clusters[%d]: %q is not a pattern such as spark/etl-*, starrocks/bi or *", i, pattern)
		}
	}
	return patterns, nil
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
	return matched
}

func (g *Grant) allClusters() bool { return slices.Contains(g.clusters, "*/*") }

func (g *Grant) hasKind(kind events.RequestKind) bool { return slices.Contains(g.kinds, kind) }

func (g *Grant) hasCluster(key string) bool {
	return slices.ContainsFunc(g.clusters, func(pattern string) bool { return matches(pattern, key) })
}

func (g *Grant) hasSource(source string) bool {
	return slices.ContainsFunc(g.sources, func(pattern string) bool { return covers(pattern, source) })
}

// covers reports whether a source pattern matches a source, or all that another pattern does.
func covers(pattern, source string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == source || (open && strings.HasPrefix(source, prefix))
}

// Subject is what decides who may send a request, and who may see its operation.
type Subject struct {
	events.RequestRef
	// Cluster is as "spark/etl". It is empty for a node request, and if it is not known.
	Cluster string
	// Target is the operation that a cancel is for.
	Target string
}

// SubjectOf describes a request, which is nil if it could not be decoded.
func SubjectOf(ref events.RequestRef, request events.Request) Subject {
	s := Subject{RequestRef: ref}
	switch request := request.(type) {
	case *events.Cancel:
		s.Target = request.OperationID
	case *events.SparkJob:
		s.Cluster = events.ClusterKey(events.Spark, request.ClusterName)
	case *events.StarRocksJob:
		s.Cluster = events.ClusterKey(events.StarRocks, request.ClusterName)
	case events.Change:
		if noun := ref.Kind().Noun(); noun != nodeNoun {
			s.Cluster = events.ClusterKey(events.Engine(noun), request.Target())
		}
	}
	return s
}

// SubjectOfOperation describes a request that has been taken in.
func SubjectOfOperation(r ledger.Reader, op *events.Operation) Subject {
	s := Subject{RequestRef: op.Request}
	switch noun, name, _ := strings.Cut(op.ResourceRef, "/"); noun {
	case jobNoun:
		if job := records.JobView(r, name); job != nil {
			s.Cluster = events.ClusterKey(job.Engine, job.ClusterName)
		}
	case string(events.Spark), string(events.StarRocks):
		s.Cluster = op.ResourceRef
	}
	return s
}

// MaySend returns why the caller may not send a request, or nil. find describes
// the operation with an id, if there is one.
func (g *Grant) MaySend(s Subject, find func(operationID string) (Subject, bool)) *events.Error {
	switch {
	case g.unlimited:
		return nil
	case g.readOnly:
		return events.Errorf(events.Forbidden, "%s may only read", g.Who)
	case !g.hasKind(s.Kind()):
		return forbid("type", "%s may not send %s", g.Who, s.Kind())
	case !g.hasSource(s.Source):
		return forbid("source", "%s may not use %q; use one of %s", g.Who, s.Source, strings.Join(g.sources, ", "))
	case s.Target != "":
		// One answer for both, so that it does not tell what others run.
		if target, found := find(s.Target); !found || !g.reaches(target) {
			return forbid("operationId", "%s is not an operation that %s may cancel", s.Target, g.Who)
		}
	case !g.reaches(s):
		return forbid("clusterName", "%s may not use %s; it is limited to %s", g.Who, s.Cluster, strings.Join(g.clusters, ", "))
	}
	return nil
}

func forbid(field, format string, args ...any) *events.Error {
	failure := events.FieldErrorf(field, format, args...)
	failure.Code = events.Forbidden
	return failure
}

func (g *Grant) reaches(s Subject) bool {
	return g.hasKind(s.Kind()) && (g.allClusters() || g.hasCluster(s.Cluster))
}

// MaySee reports whether the caller may see a request's operation. It sees its
// own even if they were refused before their cluster was known.
func (g *Grant) MaySee(s Subject) bool { return g.unlimited || g.hasSource(s.Source) || g.reaches(s) }

// MayRead reports whether the caller may see a pointer to a record of package events.
func (g *Grant) MayRead(r ledger.Reader, record any) bool {
	if g.unlimited {
		return true
	}
	switch record := record.(type) {
	case *events.Operation:
		return g.MaySee(SubjectOfOperation(r, record))
	case *events.Job:
		return g.hasKind(jobKind(record.Engine)) && g.hasCluster(events.ClusterKey(record.Engine, record.ClusterName))
	case *events.Cluster:
		return g.readsCluster(record.Engine, record.ClusterName)
	case *events.Node:
		return g.hasNoun(nodeNoun) || (record.Cluster != nil && g.readsCluster(record.Cluster.Engine, record.Cluster.ClusterName))
	}
	return false
}

func (g *Grant) readsCluster(engine events.Engine, name string) bool {
	return (g.hasNoun(string(engine)) || g.hasKind(jobKind(engine))) && g.hasCluster(events.ClusterKey(engine, name))
}

func (g *Grant) hasNoun(noun string) bool {
	return slices.ContainsFunc(g.kinds, func(kind events.RequestKind) bool { return kind.Noun() == noun })
}

func jobKind(engine events.Engine) events.RequestKind {
	return events.RequestKind(jobNoun + "." + engine)
}
