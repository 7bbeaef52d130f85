// Package differential plays the same scripts against Apache Kafka and against Varve, at every version of every request
// that Varve advertises, and compares the replies field by field. A difference fails unless docs/compatibility.md lists
// it, and so does a listed one that never occurs. The tests have the build tag outside.
//
// A script is ordinary client code for one broker. It uses the ids that the broker gives it, and asserts nothing: what it
// asks goes into a transcript, and the two transcripts are compared. To add one, write a function of a client and give it
// a row in scripts.
package differential
