// Package marker labels the notes that the mesh posts, so that it can find one
// again and knows its echo. The label comes first, because a webhook may cut a
// note's end.
package marker

import "strings"

const prefix = "[incidentmesh:"

// For returns the label of one delivery.
func For(deliveryID string) string { return prefix + deliveryID + "]" }

// Marked reports whether a note starts with any delivery's label.
func Marked(note string) bool { return strings.HasPrefix(strings.TrimSpace(note), prefix) }

// Of reports whether a note starts with this delivery's label.
func Of(note, deliveryID string) bool {
	return strings.HasPrefix(strings.TrimSpace(note), For(deliveryID))
}
