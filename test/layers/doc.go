// Package layers tests that imports run one way, from the upper floors of the design to the lower ones.
package layers
