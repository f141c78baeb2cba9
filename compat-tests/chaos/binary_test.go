package chaos

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// A template calls methods by name, which makes the linker keep every exported method, which adds
// megabytes to each start. Linking with -ldflags=-dumpdep shows what brought it in.
func TestTheLinkerCanDropUnusedMethods(t *testing.T) {
	program, err := os.ReadFile(Binary(t))
	require.NoError(t, err)
	require.True(t, bytes.Contains(program, []byte("kmsg.(*FetchRequest).ReadFrom")), "the program names its functions")
	require.False(t, bytes.Contains(program, []byte("text/template.(*state).evalField")))
}
