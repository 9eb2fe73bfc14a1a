package brokertest

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/paddock-project/paddock/pkg/broker"
)

// StartEmbedded runs the embedded server on loopback until the test ends.
func StartEmbedded(t testing.TB) *broker.Server {
	t.Helper()
	return StartEmbeddedAt(t, "127.0.0.1:0")
}

// StartEmbeddedAt is StartEmbedded on a given address.
func StartEmbeddedAt(t testing.TB, address string) *broker.Server {
	t.Helper()
	server, err := broker.Start(broker.Options{DataDir: t.TempDir(), Listen: address}, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server
}

// Connect opens a service's connection until the test ends.
func Connect(t testing.TB, url string) jetstream.JetStream {
	t.Helper()
	js, err := broker.Connect(t.Context(), url, 1, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(js.Conn().Close)
	return js
}
