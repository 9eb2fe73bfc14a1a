package events_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock-project/paddock/events"
)

func example(t testing.TB, kind events.RequestKind) []byte {
	t.Helper()
	body, err := os.ReadFile(filepath.Join("examples", string(kind)+".json"))
	require.NoError(t, err)
	return body
}

func TestEveryRequestHasAnExampleThatLosesNothing(t *testing.T) {
	files, err := os.ReadDir("examples")
	require.NoError(t, err)
	assert.Len(t, files, len(events.NewRequests()))

	for _, request := range events.NewRequests() {
		t.Run(string(request.Kind()), func(t *testing.T) {
			body := example(t, request.Kind())
			envelope, failure := events.ParseEnvelope(body)
			require.Nil(t, failure)

			got := events.Receive(request.Kind().Subject(), nil, body, "fallback")
			require.Nil(t, got.Err)
			assert.Equal(t, envelope.RequestRef, got.Ref)
			assert.Equal(t, request.Kind(), got.Request.Kind())
			assert.JSONEq(t, string(envelope.Data), string(got.Data))
		})
	}
}
