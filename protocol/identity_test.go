package protocol

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestUUIDRoundTrip(t *testing.T) {
	for range 1000 {
		id := NewUUID()
		require.Len(t, id.String(), 22)
		require.False(t, strings.HasPrefix(id.String(), "-"))
		parsed, err := ParseUUID(id.String())
		require.NoError(t, err)
		require.Equal(t, id, parsed)
	}
	_, err := ParseUUID("short")
	require.Error(t, err)
}

func TestTopicNamesAreSafeInPaths(t *testing.T) {
	for _, name := range []string{"", ".", "..", "a/b", `a\b`, "a b", "é", "a\x00", strings.Repeat("x", 250)} {
		require.ErrorIs(t, ValidateTopicName(name), kerr.InvalidTopicException, "%q", name)
	}
	for _, name := range []string{"...", "Orders_v1.eu-west", strings.Repeat("x", 249)} {
		require.NoError(t, ValidateTopicName(name))
	}
}

func TestErrorsKeepTheirCodeAndMessageWhenWrapped(t *testing.T) {
	err := fmt.Errorf("append: %w", Errorf(kerr.MessageTooLarge, "%d bytes", 5))
	require.EqualValues(t, 10, Code(err))
	require.Equal(t, "5 bytes", *Message(err))
	require.EqualValues(t, 0, Code(nil))
	require.Nil(t, Message(nil))
	require.EqualValues(t, 7, Code(context.DeadlineExceeded))
	require.EqualValues(t, -1, Code(errors.New("anything")))
}
