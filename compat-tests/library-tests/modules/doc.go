// Package modules pins the client libraries whose tests `make suites` runs.
// It is a module of its own so that Klamm does not depend on them. It is not
// offered to other programs.
package modules
