//go:build chaos

package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sabotage is a fault put into the product's source on purpose.
type sabotage struct {
	file, sound, broken string
	// guarantee is the one that the checker must then report.
	guarantee string
}

var sabotages = []sabotage{
	{"services/inventory/objects.go", "taints = append(taints, corev1.Taint{Key: kube.DrainingKey", "taints = append(taints[:0], corev1.Taint{Key: kube.DrainingKey", "guarantee 1:"},
	{"services/inventory/drain.go", "if len(work)+len(jobs) == 0 {", "if len(work)+len(jobs) >= 0 {", "guarantee 3:"},
	{"pkg/operation/state.go", "ledger.Emit(tx, topic, id, op.Operation)", "ledger.Emit(tx, topic, id, op.Operation); if failure != nil { ledger.Emit(tx, topic, id, op.Operation) }", "guarantee 9:"},
	{"services/starrockscluster/vacate_be.go", "return be == nil || be.Tablets == 0 &&", "return be == nil || be.Tablets >= 0 ||", "guarantee 8:"},
}

func TestTheCheckerCatchesABrokenProduct(t *testing.T) {
	dir, root := t.TempDir(), must(filepath.Abs("../.."))
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, s := range sabotages {
		source := string(must(os.ReadFile(filepath.Join(root, s.file))))
		require.Equal(t, 1, strings.Count(source, s.sound), "%s has changed; aim the sabotage anew", s.file)
		copied := filepath.Join(dir, filepath.Base(s.file))
		require.NoError(t, os.WriteFile(copied, []byte(strings.Replace(source, s.sound, s.broken, 1)), 0o600))
		overlay.Replace[filepath.Join(root, s.file)] = copied
	}
	binary, overlayFile := filepath.Join(dir, "paddock"), filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlayFile, must(json.Marshal(overlay)), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlayFile, "-o", binary, root+"/cmd/paddock").CombinedOutput()
	require.NoError(t, err, "%s", output)

	violations := strings.Join(runChaos(t, binary, 400, 0), "\n")
	for _, s := range sabotages {
		assert.Contains(t, violations, s.guarantee, "the sabotage of %s went unnoticed", s.file)
	}
}
