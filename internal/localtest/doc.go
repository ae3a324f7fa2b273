// Package localtest has only tests and benchmarks. They run the in-process harness
// on each of the four stores, and stop it at every commit and with kill -9.
package localtest
