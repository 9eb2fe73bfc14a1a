package events

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the end of a message about a name that is not valid: the
// valid name that is nearest, or all of them if none is near.
func Suggest(name string, valid []string) string {
	name = strings.ToLower(strings.TrimSpace(clip(name, 80)))
	nearest, least := "", 0
	for _, candidate := range valid {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(name, lower)
		if len(name) > 3 && (strings.Contains(lower, name) || strings.Contains(name, lower)) {
			distance = min(distance, 2)
		}
		if distance <= max(len(name), len(lower))/2 && (nearest == "" || distance < least) {
			nearest, least = candidate, distance
		}
	}
	if nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return "; use one of " + strings.Join(valid, ", ")
}
