package events

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// The streams and subjects that clients use.
const (
	RequestStream = "PADDOCK_REQUESTS"
	LedgerStream  = "PADDOCK_LEDGER"

	RequestPrefix = "paddock.request."
	EventPrefix   = "paddock.event."
	QueryPrefix   = "paddock.query."

	// BareSource is the source of a request sent without a CloudEvents envelope.
	BareSource = "urn:paddock:bare"
	// NoOperation ends the subject of an event that no request caused.
	NoOperation = "none"
)

// RequestKind is a request's "<noun>.<verb>", such as "spark.scale-in".
type RequestKind string

// Subject is where requests of this kind are published.
func (k RequestKind) Subject() string { return RequestPrefix + string(k) }

// Type is the CloudEvents type of requests of this kind.
func (k RequestKind) Type() string { return "io." + k.Subject() }

// Noun is the part before the first dot.
func (k RequestKind) Noun() string {
	noun, _, _ := strings.Cut(string(k), ".")
	return noun
}

// Verb is the part after the first dot.
func (k RequestKind) Verb() string {
	_, verb, _ := strings.Cut(string(k), ".")
	return verb
}

// EventKind is an event's "<noun>.<verb>", such as "drain-check.passed".
type EventKind string

// Subject is where an operation's events of this kind appear. Pass "*" to
// match those of every operation.
func (k EventKind) Subject(operationID string) string {
	if operationID == "" {
		operationID = NoOperation
	}
	return EventPrefix + string(k) + "." + operationID
}

// Type is the CloudEvents type of events of this kind.
func (k EventKind) Type() string { return "io." + EventPrefix + string(k) }

// OperationID is the id of the operation that a request becomes. A sender can
// work it out before publishing.
func OperationID(source, id string) string {
	sum := sha256.Sum256([]byte(source + "\n" + id))
	return "op-" + hex.EncodeToString(sum[:10])
}

// Noun is the part before the dot.
func (k EventKind) Noun() string { return RequestKind(k).Noun() }

// Verb is the part after the dot.
func (k EventKind) Verb() string { return RequestKind(k).Verb() }
