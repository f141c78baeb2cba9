package codec

import "github.com/twmb/franz-go/pkg/kbin"

// Tag is a field that may be left out.
type Tag struct {
	Number  uint32
	Present bool // when writing: the field differs from its default
	Fields  func(*Codec)
}

// Tags ends a structure of a value. Give the tags in ascending order. Reading
// skips unknown ones, and leaves the fields of absent ones as they are.
func Tags(c *Codec, tags ...Tag) {
	if c.in == nil {
		c.writeTags(tags)
		return
	}
	for count := c.in.Uvarint(); count > 0 && c.err() == nil; count-- {
		number := c.in.Uvarint()
		inner := &Codec{in: &kbin.Reader{Src: c.in.Span(int(c.in.Uvarint()))}, encoding: flexible}
		for _, tag := range tags {
			if tag.Number == number {
				tag.Fields(inner)
			}
		}
		if err := inner.err(); err != nil {
			c.Fail(err)
		}
	}
}

func (c *Codec) writeTags(tags []Tag) {
	var count uint32
	var body []byte
	for _, tag := range tags {
		if tag.Present {
			inner := &Codec{encoding: flexible}
			tag.Fields(inner)
			body = kbin.AppendUvarint(kbin.AppendUvarint(body, tag.Number), uint32(len(inner.out)))
			body = append(body, inner.out...)
			count++
		}
	}
	c.out = append(kbin.AppendUvarint(c.out, count), body...)
}
