//go:build !unix

package chaos

import "os"

var pauseSignal, resumeSignal os.Signal
