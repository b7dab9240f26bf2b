// Package sim tests whole peers, with real directories, on a simulated network
// and clock. A seed gives a schedule of writes and faults; a model of the values
// says what each peer must read while it runs, and when it is over.
//
// The package holds only tests. docs/simulation.md says how to run them.
package sim
