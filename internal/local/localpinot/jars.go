package localpinot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// findJars returns Pinot's class path.
func findJars(ctx context.Context, o Options) ([]string, error) {
	home := o.Home
	if home == "" {
		var err error
		home, err = download(ctx, o)
		if err != nil {
			return nil, err
		}
	}
	classPath, err := classPathOf(home)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Pinot home (%w): name a folder of Pinot's jars, "+
			"or an unpacked distribution with lib and plugins", home, err)
	}
	return classPath, nil
}

func classPathOf(home string) ([]string, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return nil, err
	}
	lib := filepath.Join(home, "lib")
	if !exists(lib) {
		lib = home
	}
	if err := checkRoles(lib); err != nil {
		return nil, err
	}
	// Plugins go on the class path, as they do in Pinot's own start scripts.
	classPath := []string{filepath.Join(lib, "*")}
	err = filepath.WalkDir(filepath.Join(home, "plugins"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".jar") {
			classPath = append(classPath, path)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return classPath, nil
}

// checkRoles looks for the jar of each role, or the distribution's one jar of all.
func checkRoles(lib string) error {
	files, err := os.ReadDir(lib)
	if err != nil {
		return err
	}
	has := func(artifact string) bool {
		return slices.ContainsFunc(files, func(file fs.DirEntry) bool {
			return strings.HasPrefix(file.Name(), artifact) && strings.HasSuffix(file.Name(), ".jar")
		})
	}
	for _, artifact := range []string{"pinot-controller", "pinot-broker", "pinot-server"} {
		if !has(artifact) && !has("pinot-all") {
			return fmt.Errorf("it has no %s jar", artifact)
		}
	}
	return nil
}
