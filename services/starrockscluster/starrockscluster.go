// Package starrockscluster is the service that runs StarRocks clusters.
//
// Each FE and BE is a StatefulSet of one pod, pinned to its node, so that any
// one of them can be removed while the others run on.
//
// It is Paddock's own package and may change.
package starrockscluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/lifecycle"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/service"
)

// Service holds the service's settings.
type Service struct {
	connect        string
	healthInterval time.Duration
	pollInterval   time.Duration
	sqlTimeout     time.Duration
	startTimeout   time.Duration
	stallAfter     time.Duration
}

// Name implements service.Service.
func (*Service) Name() string { return records.StarRocksCluster }

// Flags implements service.Service.
func (s *Service) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.connect, "starrocks-connect", "auto", "how to reach an FE: direct, port-forward, or auto (direct from inside its Kubernetes cluster)")
	flags.DurationVar(&s.healthInterval, "starrocks-health-interval", 15*time.Second, "how often to ask a settled StarRocks cluster about its members")
	flags.DurationVar(&s.pollInterval, "starrocks-poll-interval", time.Second, "how often to ask while members join, leave or restart")
	flags.DurationVar(&s.sqlTimeout, "starrocks-sql-timeout", 10*time.Second, "how long an FE may take to answer")
	flags.DurationVar(&s.startTimeout, "starrocks-start-timeout", 15*time.Minute, "how long a new or updated FE or BE may take to come alive")
	flags.DurationVar(&s.stallAfter, "starrocks-stall-after", 5*time.Minute, "how long a decommission may move no tablet before its progress says so")
}

// Start implements service.Service.
func (s *Service) Start(t *service.Term) error {
	if min(s.healthInterval, s.pollInterval, s.sqlTimeout, s.startTimeout, s.stallAfter) <= 0 {
		return errors.New("the --starrocks-* durations must be positive")
	}
	direct, err := s.connectsDirectly(t.Kubernetes.Host)
	if err != nil {
		return err
	}
	lifecycle.Serve(t, events.StarRocks, func(t *service.Term, wake func(string)) lifecycle.Engine {
		return newEngine(t, s, direct, wake)
	})
	return nil
}

func (s *Service) connectsDirectly(apiServer string) (bool, error) {
	switch s.connect {
	case "direct":
		return true, nil
	case "port-forward":
		return false, nil
	case "auto":
		// Being in a pod is not enough: it may be a pod of another Kubernetes cluster.
		return apiServer == "https://"+net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")), nil
	}
	return false, fmt.Errorf("--starrocks-connect is %q; it must be auto, direct or port-forward", s.connect)
}
