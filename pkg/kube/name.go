package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

const hashLength = 10

var (
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	validName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	endsInHash = regexp.MustCompile(`(^|-)[0-9a-f]{10}$`)
)

// Name turns text into a DNS label of at most limit characters. Text that is
// one already is kept; anything else is cleaned and given a hash, so that
// different texts get different names.
func Name(text string, limit int) string {
	// Text that looks hashed is hashed too, or it could equal another text's name.
	if len(text) <= limit && validName.MatchString(text) && !endsInHash.MatchString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	clean := notInName.ReplaceAllString(strings.ToLower(text), "-")
	clean = clean[:min(len(clean), limit-hashLength-1)]
	return strings.TrimPrefix(strings.Trim(clean, "-")+"-"+hex.EncodeToString(sum[:])[:hashLength], "-")
}
