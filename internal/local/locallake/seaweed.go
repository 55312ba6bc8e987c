package locallake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"decant/internal/clock"
	"decant/internal/local/localtool"
)

// Bucket is where a Seaweed's catalog puts its tables.
const Bucket = "warehouse"

const (
	keyID      = "decant"
	secretKey  = "not-a-secret"
	identities = `{"identities": [{"name": "decant", "credentials": [{"accessKey": "` + keyID + `", "secretKey": "` + secretKey + `"}], "actions": ["Admin"]}]}`
)

// StartSeaweed runs SeaweedFS on loopback until the test ends. It gives the Place of its tables, without a Table.
func StartSeaweed(t testing.TB) Place {
	t.Helper()
	weed := localtool.FromConda(t, "weed", "seaweedfs", "4.18")
	home, err := os.MkdirTemp("", "weed") // whose path is short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	if err := os.WriteFile(filepath.Join(home, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	arguments := []string{
		"-logdir=" + home, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=64",
		"-volume.max=30", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock",
	}
	ports := freePorts(t, "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc", "s3.port.iceberg")
	for flag, port := range ports {
		arguments = append(arguments, fmt.Sprintf("-%s=%d", flag, port))
	}
	server := exec.CommandContext(t.Context(), weed, arguments...)
	server.Dir = home
	server.SysProcAttr = tiedToParent()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // The test's context has killed it.

	url := func(flag string) string { return fmt.Sprint("http://127.0.0.1:", ports[flag]) }
	place := Place{Catalog: url("s3.port.iceberg"), S3: url("s3.port"), KeyID: keyID, Secret: secretKey}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for !answers(place.Catalog+"/v1/config") || !answers(place.S3+"/status") {
		if clock.Sleep(ctx, 100*time.Millisecond) != nil {
			t.Fatalf("SeaweedFS did not start: %s", server)
		}
	}
	shell := exec.CommandContext(ctx, weed, "shell", fmt.Sprintf("-master=127.0.0.1:%d.%d", ports["master.port"], ports["master.port.grpc"]))
	shell.Dir = home
	shell.Stdin = strings.NewReader("s3tables.bucket -create -name " + Bucket + " -account admin\n")
	if output, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(output), "ARN") {
		t.Fatalf("create SeaweedFS's bucket: %v: %s", err, output)
	}
	return place
}

func answers(url string) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// freePorts picks ports below those that systems give to outgoing connections, one of which
// could take a port before the server binds it.
func freePorts(t testing.TB, names ...string) map[string]int {
	ports := map[string]int{}
	for port := 10_000 + rand.IntN(5000); len(ports) < len(names); port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			_ = listener.Close()
			ports[names[len(ports)]] = port
		} else if port > 20_000 {
			t.Fatal(err)
		}
	}
	return ports
}
