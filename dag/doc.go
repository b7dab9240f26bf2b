// Package dag holds commands, which are signed and named by their hash, and
// the graph that they form. A payload is opaque bytes here, and storage is a
// table that the caller provides.
//
// A [Frontier] summarises one state of the graph in memory. A [Graph] reads
// that state, and a [Builder] derives the next. To store a command that a peer
// sent, the caller must:
//
//  1. check its signature with [Verify], and that its author may write;
//  2. call [Builder.Admit] and then [Builder.Add];
//  3. call [Builder.Finish], and commit the table's writes atomically before
//     using the new Frontier.
//
// A replica's commands form a chain, so its newest, the tip, stands for all of
// them. A cloned machine forks its chain; both branches are kept. Old commands
// are folded into the base, one address per replica. What lies in the base
// counts as held, and for walks it is the root.
package dag
