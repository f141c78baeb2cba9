// Package protocol holds what kmsg, which encodes the messages, leaves to a server:
// frames and headers (header.go), replies that send records straight from their files
// (reply.go), errors with a message (errors.go), and counting a request's entries before
// it is decoded (layout.go). It also has the names that all layers share, such as [UUID].
//
// A connection carries frames, and replies leave in the order of their requests:
//
//	request:  size:4 │ api key:2 │ version:2 │ correlation id:4 │ client id │ tags │ body
//	response: size:4 │ correlation id:4 │ tags │ body
//
// Numbers are big-endian, and size counts what follows it. The client id is a 2-byte
// length, -1 for null, and that many bytes.
//
// From some version on, each API is flexible (KIP-482). Lengths in its body are then
// compact: an unsigned varint of the length plus one, with 0 for null. And the header and
// every struct end in tags, which is a count and then a tag, a size and a value for each.
// A reader skips those that it does not know. Older versions have no tags.
//
// It is not offered to other programs.
package protocol
