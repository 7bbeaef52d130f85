// Package badinput tests that what is malformed, too large or mistyped gets Kafka's error code, a closed connection or
// a one-line refusal to start, and that it leaves no trace and disturbs nobody else.
package badinput
