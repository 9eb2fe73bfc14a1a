package system

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/test/faultproxy"
	"github.com/paddock-project/paddock/test/harness"
	"github.com/paddock-project/paddock/test/install"
)

func TestAdoptionOutlastsErrorsAndACrash(t *testing.T) {
	t.Parallel()
	e := harness.Private(t, harness.Options{Services: []string{install.Inventory}, Proxy: true, ThreeNATS: true})
	node := e.Machines(1)[0]
	fault := e.Proxy.Inject(faultproxy.Rule{
		Match:  faultproxy.Match{Service: install.Inventory, Verbs: faultproxy.Writes, Resource: "nodes", Name: node},
		Status: http.StatusInternalServerError,
	})

	add := e.Send(events.NodeAdd{NodeName: node})
	add.Until(func(op *events.Operation) bool { return op.RetryCount > 0 })
	e.Restart(install.Inventory)
	fault.Remove()

	add.Succeeds()
	assert.Equal(t, events.NodeIdle, e.Node(node).Phase)
}
