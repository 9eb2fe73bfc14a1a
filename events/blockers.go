package events

import (
	"fmt"
	"strings"
)

// DescribeBlockers names the first few blockers, for a message.
func DescribeBlockers(blockers []Blocker) string {
	const shown = 8
	var parts []string
	for _, b := range blockers[:min(len(blockers), shown)] {
		part := strings.ToLower(b.Kind) + " " + b.Name
		if b.NodeName != "" {
			part += " on " + b.NodeName
		}
		if b.Job != "" && b.Job != b.Name {
			part += " of job " + b.Job
		}
		if b.Reason != "" {
			part += " (" + b.Reason + ")"
		}
		parts = append(parts, part)
	}
	if more := len(blockers) - shown; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}
