// Package version says which release of Decant this program is.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// stamped is set by the linker when packages are built; see .goreleaser.yaml.
var stamped string

// Release is the packages' version. Without one it is the version that Go
// derives from the checkout's tag or commit, or else "(devel)".
func Release() string {
	if stamped != "" {
		return stamped
	}
	build, ok := debug.ReadBuildInfo()
	if !ok || build.Main.Version == "" {
		return "(devel)"
	}
	return build.Main.Version
}

// Line describes the program, as in "decant 1.2.0 go1.26.0 linux/amd64".
func Line() string {
	return fmt.Sprintf("decant %s %s %s/%s", Release(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
