// Package jobsubmitter is the service that queues, submits and follows jobs, and saves their logs.
//
// It is Paddock's own package and may change.
package jobsubmitter

import (
	"github.com/spf13/pflag"

	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/service"
)

// Service holds the service's settings.
type Service struct{}

// Name implements service.Service.
func (*Service) Name() string { return records.JobSubmitter }

// Flags implements service.Service.
func (*Service) Flags(*pflag.FlagSet) {}

// Start implements service.Service.
func (*Service) Start(*service.Term) error { return nil }
