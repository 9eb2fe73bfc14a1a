//go:build chaos

package chaos

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/paddock-project/paddock/test/faultproxy"
	"github.com/paddock-project/paddock/test/harness"
	"github.com/paddock-project/paddock/test/install"
)

// killer stands between the services and both NATS and Kubernetes. Once armed,
// it kills a service when a commit or write of its has been stored, and before
// the service hears so.
type killer struct {
	e                         *harness.Env
	armed                     atomic.Bool
	afterCommits, afterWrites atomic.Int32

	mu sync.Mutex
	// written holds the writes that have had their kill. A write may be repeated, and must then get through.
	written map[string]bool
}

func startKiller(e *harness.Env) *killer {
	k := &killer{e: e, written: map[string]bool{}}
	e.Proxy.Inject(faultproxy.Rule{
		Match: faultproxy.Match{Verbs: faultproxy.Writes, If: k.isNew}, Applied: true,
		Then: func(call faultproxy.Call) { k.restart(call.Service, &k.afterWrites) },
	})
	for _, service := range []string{install.Inventory, install.SparkCluster, install.StarRocksCluster, install.JobSubmitter, install.Cleaner} {
		address := must(url.Parse(e.Paddock.ServiceURL))
		listener := must(new(net.ListenConfig).Listen(e.Context(), "tcp", "127.0.0.1:0"))
		e.T.Cleanup(func() { _ = listener.Close() })
		go k.relay(listener, address.Host, service)
		address.Host = listener.Addr().String()
		e.AddReplica(service, "--nats-url", address.String())
	}
	e.T.Cleanup(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.armed.Store(false)
	})
	return k
}

func (k *killer) isNew(call faultproxy.Call) bool {
	if !k.armed.Load() || call.Resource == "pods/portforward" || call.Resource == "events" {
		return false
	}
	key := call.Verb + " " + call.Resource + " " + call.Namespace + "/" + call.Name
	if call.Write != nil {
		key += string(call.Write.Body)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	seen := k.written[key]
	k.written[key] = true
	return !seen
}

func (k *killer) restart(service string, count *atomic.Int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.armed.Load() {
		count.Add(1)
		assert.NoError(k.e.T, k.e.Paddock.Service(service).Restart())
	}
}

func (k *killer) relay(listener net.Listener, server, service string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			upstream, err := new(net.Dialer).DialContext(k.e.T.Context(), "tcp", server)
			if err != nil {
				return
			}
			defer upstream.Close()
			go func() { _, _ = io.Copy(upstream, client) }() // until either side hangs up
			_, _ = io.Copy(&ackWatcher{client, k, service, nil}, upstream)
		}()
	}
}

// ackWatcher passes NATS' messages on, up to the acknowledgement of a batch.
type ackWatcher struct {
	client  io.Writer
	killer  *killer
	service string
	// tail is the end of the last write, in case a read splits the acknowledgement.
	tail []byte
}

func (w *ackWatcher) Write(data []byte) (int, error) {
	ack, seen := []byte(`,"batch":"`), slices.Concat(w.tail, data)
	if w.tail = seen[max(0, len(seen)-len(ack)+1):]; w.killer.armed.Load() && bytes.Contains(seen, ack) {
		w.killer.restart(w.service, &w.killer.afterCommits)
		return 0, io.ErrClosedPipe
	}
	return w.client.Write(data)
}
