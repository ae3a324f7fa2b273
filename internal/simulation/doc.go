// Package simulation runs a whole deployment on virtual time, and judges it from outside.
//
// The owners ([harness.Own]), the executors ([effect.Executor]), the loop and the log
// are the real ones. NATS is a model: messages that may be lost, doubled, late or
// reordered, and work queues that deliver again. So are the leases and couriers of
// package orchestrator, a client's retries, and the workers' disks. The model and the tools follow a script.
//
// A test gets a [World] from [Run], sends commands through a [Lane], and does harm
// with [Process], [Weather] and [Trap]. Whatever it does, the World checks the
// promises: some as each message leaves an owner (witness.go), and the rest once
// the deployment has come to rest (judge*.go).
//
// # Repeating a run
//
// The Go scheduler takes no seed, so the World leaves it nothing to decide. Each
// message takes a number of nanoseconds that is drawn from the seed, which gives
// each its own instant, and each sender has its own dice. Ids are still random, and
// decide nothing. What is left is a timer that falls on the very nanosecond of another
// event, or a hook that returns without taking any time: those may go either way.
package simulation
