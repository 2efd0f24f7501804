package store

// All keys of an agent are built in lua/lib/keys.lua. These are the few names
// that lie outside any agent.
const (
	formatKey = "im:format"
	// A set of every agent that ever ran, so that a removed one's sessions still expire.
	agentsKey = "im:agents"
	// Set once anything but dev has used this Redis.
	productionKey = "im:production"
	wakeChannel   = "im:wake"
)

// The prefixes of the names in keys.names.
const (
	messageName = "message "
	callName    = "call "
)

// root starts every key of an agent. Its hash tag puts them in one Cluster slot.
func root(agent string) string { return "im:{" + agent + "}:" }

// scriptKeys are what a script is sent with. Neither exists, and with two such keys
// Cluster answers TRYAGAIN while it moves the slot, where with one the script would
// run on half of the agent's data.
func scriptKeys(agent string) []string { return []string{root(agent), root(agent) + "whole"} }

func sessionTopic(agent, key string) string { return root(agent) + "session " + key }
func queueTopic(agent, queue string) string { return root(agent) + "queue " + queue }
func stopsTopic(agent string) string        { return root(agent) + "stops" }
