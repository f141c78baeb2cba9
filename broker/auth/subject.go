package auth

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// nameSET is one part of a distinguished name. Its suffix tells package asn1 that it is a set.
type nameSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeNames are those of RFC 2253. Any other attribute is shown by number, in hex.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
	"2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// formatSubject spells a subject as Java does, so that ACLs written for Kafka
// name the same users. Go's own spelling has no DC or UID, and reorders parts.
func formatSubject(encoded []byte) (string, error) {
	var parts []nameSET
	if _, err := asn1.Unmarshal(encoded, &parts); err != nil {
		return "", fmt.Errorf("the certificate's subject cannot be read: %w", err)
	}
	var spelled []string
	for _, part := range slices.Backward(parts) {
		var attributes []string
		for _, attribute := range part {
			attributes = append(attributes, formatAttribute(attribute.Type.String(), attribute.Value.FullBytes))
		}
		spelled = append(spelled, strings.Join(attributes, "+"))
	}
	return strings.Join(spelled, ","), nil
}

func formatAttribute(kind string, value []byte) string {
	name, isNamed := attributeNames[kind]
	if !isNamed {
		return fmt.Sprintf("%s=#%x", kind, value)
	}
	var text string
	if _, err := asn1.Unmarshal(value, &text); err != nil {
		return fmt.Sprintf("%s=#%x", name, value)
	}
	start, end := len(text)-len(strings.TrimLeft(text, " ")), len(strings.TrimRight(text, " "))
	escaped := []rune(name + "=")
	for i, c := range text {
		if i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, c) {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, c)
	}
	return string(escaped)
}
