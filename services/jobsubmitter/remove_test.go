package jobsubmitter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
)

func TestADriverThatAppearsDuringAStopHasItsLogAskedFor(t *testing.T) {
	b, id := admitted(t)
	b.see(id, "SUBMITTED", 1)
	b.edit(id, func(_ *ledger.Tx, job *records.Job) { job.Stop = &records.JobStop{LogKept: true} })
	app := &unstructured.Unstructured{Object: map[string]any{}}
	app.SetUID("app")
	seen := sightOf(b.job(id), app, []*corev1.Pod{driverPod("a", "n0", running)})
	require.True(t, isLate(b.job(id), seen))

	b.edit(id, func(tx *ledger.Tx, job *records.Job) { assert.True(t, keepLateLog(tx, job, seen)) })
	assert.True(t, asksOf(b, b.job(id)).stop)
	assert.False(t, isLate(b.job(id), seen), "it must not be asked for again and again")
}
