// Package protocol holds what kmsg leaves to a server: frames, request and
// response headers, errors with a message, and the zero-copy Fetch encoder.
//
// It is not offered to other programs.
package protocol
