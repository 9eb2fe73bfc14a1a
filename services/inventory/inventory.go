// Package inventory is the service that keeps the pool of nodes and lends them to clusters.
//
// It is Paddock's own package and may change.
package inventory

import (
	"github.com/spf13/pflag"

	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/service"
)

// Service holds the service's settings.
type Service struct{}

// Name implements service.Service.
func (*Service) Name() string { return records.Inventory }

// Flags implements service.Service.
func (*Service) Flags(*pflag.FlagSet) {}

// Start implements service.Service.
func (*Service) Start(*service.Term) error { return nil }
