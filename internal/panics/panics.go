// Package panics keeps a fault in a custom ranker from ending the program.
package panics

import (
	"fmt"
	"path"
	"runtime"
	"strings"

	"github.com/downrank/downrank/internal/text"
)

// Catch runs a function, and returns its panic as an error that says where it happened.
func Catch(run func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panicked in %s: %s", origin(), text.Shorten(fmt.Sprint(value), 500))
		}
	}()
	run()
	return nil
}

// origin returns the function that panicked. It must be called by the deferred function itself.
func origin() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/runtime") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}
