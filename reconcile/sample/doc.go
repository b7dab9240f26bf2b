// Package sample works out which commands a peer must send to another, from
// samples of the two graphs. It assumes nothing about their shape, so it also
// serves where tips cannot be trusted. It opens no streams and reads no clock;
// the caller delivers its messages, in order.
//
// A conversation is a series of rounds that pull commands one way:
//
//  1. [Requester.Request] samples the requester's graph.
//  2. [Responder.Accept] takes the sample, and all its ancestors, as held.
//  3. [Responder.Next] yields the oldest of the rest, for [Requester.Receive].
//  4. [Responder.Reply] ends the round, and [Requester.Conclude] says whether
//     another is needed.
//
// If a message is lost, the caller starts a new conversation. What the last
// one learned is kept in each side's [Cache].
package sample
