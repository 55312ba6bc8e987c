package localpinot

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"time"
)

//go:embed pom.xml.tmpl
var pomTemplate string

var releasePattern = regexp.MustCompile(`^(\d+)\.(\d+)\.\d+(-[\w.-]+)?$`)

// download returns the folder of a release's jars in the user's cache. The
// folder appears by a rename, so it is whole if it is there at all.
func download(ctx context.Context, o Options) (string, error) {
	pom, err := pomFor(o.Version)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for Pinot's jars: %w", err)
	}
	// With the hash in the name, a changed list of jars is downloaded anew.
	hash := sha256.Sum256(pom)
	jars := filepath.Join(cache, "decant", fmt.Sprintf("pinot-%s-%x", o.Version, hash[:4]))
	if exists(jars) {
		return jars, nil
	}
	o.report("Downloading Pinot %s with Maven into %s; this happens once and takes a few minutes", o.Version, jars)
	lock, err := lockCache(ctx, filepath.Dir(jars))
	if err != nil {
		return "", fmt.Errorf("download Pinot %s: %w", o.Version, err)
	}
	defer lock.Close()
	if exists(jars) {
		return jars, nil
	}
	if err := runMaven(ctx, pom, jars); err != nil {
		return "", fmt.Errorf("download Pinot %s: %w", o.Version, err)
	}
	return jars, nil
}

func pomFor(version string) ([]byte, error) {
	match := releasePattern.FindStringSubmatch(version)
	if match == nil {
		return nil, fmt.Errorf("%q is not a version of Pinot: write it like %s", version, DefaultVersion)
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	if major == 0 && minor < 11 {
		return nil, fmt.Errorf("version %s of Pinot is too old: choose %s or later", version, DefaultVersion)
	}
	kafka := "kafka-3.0"
	if major == 0 || major == 1 && minor < 3 {
		kafka = "kafka-2.0"
	}
	var pom bytes.Buffer
	err := template.Must(template.New("pom").Parse(pomTemplate)).Execute(&pom, struct {
		Version string
		PinGRPC bool
		Modules []string
	}{
		Version: version,
		PinGRPC: major == 0,
		// Pinot does not start without a metrics plugin, hence yammer.
		Modules: []string{"controller", "broker", "server", "yammer", "json", "csv", "segment-uploader-default", kafka},
	})
	return pom.Bytes(), err
}

// lockCache waits until no other process is downloading, since Maven does not
// guard its own repository. Closing the file, or dying, releases the lock.
func lockCache(ctx context.Context, cache string) (*os.File, error) {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(cache, "download.lock"))
	if err != nil {
		return nil, err
	}
	for {
		locked, err := tryLock(file)
		if locked {
			return file, nil
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			file.Close()
			return nil, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// runMaven needs the cache's lock.
func runMaven(ctx context.Context, pom []byte, jars string) error {
	const otherWay = "or use an unpacked Pinot distribution with --pinot-home (DECANT_PINOT_HOME)"
	mvn, err := exec.LookPath("mvn")
	if err != nil {
		return fmt.Errorf("cannot find mvn: install Maven (Debian: apt install maven; macOS: brew install maven), %s", otherWay)
	}
	work, err := newWorkDir(filepath.Join(filepath.Dir(jars), "partial"), pom)
	if err != nil {
		return err
	}
	defer os.RemoveAll(filepath.Dir(work))
	// -U, or Maven would remember a failure for a day.
	cmd := exec.CommandContext(ctx, mvn, "-B", "-q", "-U",
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	cmd.Dir, cmd.WaitDelay = work, time.Second
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("mvn failed (%w): check the network and that this release exists, %s\n  %s",
			err, otherWay, mavenComplaint(string(output)))
	}
	return os.Rename(filepath.Join(work, "lib"), jars)
}

// newWorkDir clears what interrupted downloads left in partial. The new folder
// has a new name, as the Maven of a killed process may still write to the old.
func newWorkDir(partial string, pom []byte) (string, error) {
	_ = os.RemoveAll(partial) // what stays does no harm
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(partial, "")
	if err != nil {
		return "", err
	}
	return work, os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600)
}

// mavenComplaint picks the first error, since the rest is advice on Maven's flags.
func mavenComplaint(output string) string {
	if _, rest, found := strings.Cut(output, "[ERROR]"); found {
		output, _, _ = strings.Cut(rest, "\n")
	}
	return strings.TrimSpace(output)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
