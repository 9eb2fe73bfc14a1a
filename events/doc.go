// Package events is Paddock's public contract as Go types: the requests it
// takes, the events it emits and the records it answers queries with.
//
// Output is open-ended: expect new fields, verbs, phases and codes.
package events
