//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"decant/internal/local/localtool"
)

const chart = "../packaging/helm/decant"

// manifest is what the tests read of a Kubernetes object.
type manifest struct {
	Kind string
	Spec struct {
		Replicas int
		Template struct{ Spec pod }
	}
}

type pod struct {
	Containers []container
	Volumes    []struct {
		Projected struct {
			Sources []struct {
				Secret struct {
					Name  string
					Items []struct{ Key, Path string }
				}
			}
		}
	}
}

type container struct {
	Args  []string
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Readiness struct {
		Get struct{ Path, Port, Scheme string } `yaml:"httpGet"`
	} `yaml:"readinessProbe"`
}

// helmWith runs one of Helm's commands on the chart.
func helmWith(t *testing.T, values object, command ...string) ([]byte, error) {
	t.Helper()
	encoded, err := json.Marshal(values)
	must(t, err)
	file := filepath.Join(t.TempDir(), "values.json")
	must(t, os.WriteFile(file, encoded, 0o600))
	helm := localtool.FromConda(t, "helm", "kubernetes-helm", "4.2.0")
	return exec.CommandContext(t.Context(), helm, append(command, chart, "--values", file)...).CombinedOutput()
}

// renderChart lints the chart, and gives its objects by kind.
func renderChart(t *testing.T, values object) map[string]manifest {
	t.Helper()
	report, err := helmWith(t, values, "lint", "--strict")
	must(t, unless(err == nil, "helm lint: %s", report))
	rendered, err := helmWith(t, values, "template", "decant")
	must(t, unless(err == nil, "helm template: %s", rendered))
	objects := map[string]manifest{}
	decoder := yaml.NewDecoder(bytes.NewReader(rendered))
	for {
		var next manifest
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		objects[next.Kind] = next
	}
}

// flagsOnThisMachine gives a pod's flags without its addresses and its folder, which each
// test process has of its own. It writes the Secrets, given as "name/key", where the flags then look.
func (p pod) flagsOnThisMachine(t *testing.T, secrets map[string]string) []string {
	t.Helper()
	folder := t.TempDir()
	for _, volume := range p.Volumes {
		for _, source := range volume.Projected.Sources {
			item := source.Secret.Items[0]
			must(t, os.WriteFile(filepath.Join(folder, item.Path), []byte(secrets[path.Join(source.Secret.Name, item.Key)]), 0o600))
		}
	}
	var flags []string
	for _, flag := range p.Containers[0].Args[1:] {
		name, _, _ := strings.Cut(flag, "=")
		switch name {
		case "--listen", "--admin-listen", "--data-dir":
		case "--grpc-listen":
			flags = append(flags, name+"=127.0.0.1:0")
		default:
			flags = append(flags, strings.Replace(flag, "=/secrets/", "="+folder+"/", 1))
		}
	}
	return flags
}

func TestTheHelmChartsCommandLineServes(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	objects := renderChart(t, object{
		"image": "decant:test", "controller": c.controller, "zookeeper": c.zooKeeper + "/" + unique("chart"), "ports": object{"grpc": 8110},
		"flags":       object{"learn-costs": false, "verify": 0.01, "broker": []string{c.broker, c.broker + "/"}},
		"secretFiles": object{"zk-credentials": object{"name": "logins", "key": "zookeeper"}},
	})
	for _, kind := range []string{"Deployment", "Service", "PodDisruptionBudget"} {
		must(t, unless(objects[kind].Kind != "", "the chart has no %s", kind))
	}
	deployment := objects["Deployment"].Spec
	pod := deployment.Template.Spec
	container := pod.Containers[0]
	flagOf := map[string]string{"query": "--listen", "admin": "--admin-listen", "grpc": "--grpc-listen"}
	for _, port := range container.Ports {
		listens := slices.Contains(container.Args, fmt.Sprintf("%s=:%d", flagOf[port.Name], port.Number))
		must(t, unless(listens && container.Args[0] == "serve", "nothing listens on the port %v: %v", port, container.Args))
	}

	var instances []*process
	for range deployment.Replicas {
		instance := c.startProcess(t, pod.flagsOnThisMachine(t, map[string]string{"logins/zookeeper": "decant:secret\n"})...)
		probed := map[string]string{"query": instance.QueryURL, "admin": instance.AdminURL}[container.Readiness.Get.Port]
		eventually(t, func() error {
			status, body := send(t, http.MethodGet, probed+container.Readiness.Get.Path, nil, nil)
			return unless(status == http.StatusOK, "the instance is not ready: %s", body)
		})
		instances = append(instances, instance)
	}
	shop := c.newShop(t, "", 1)
	defer instances[0].dropViews(t)
	view := instances[0].build(t, shopDaily, shop.name)
	instances[1].settle(t, "view="+view, shopTotals, shop.name)
}

func TestTheHelmChartsValues(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs Helm")
	}
	values := object{"image": "decant:test", "controller": "http://pinot:9000", "zookeeper": "zk:2181"}
	values["secretFiles"] = object{"tls-cert": object{"name": "tls", "key": "tls.crt"}, "tls-key": object{"name": "tls", "key": "tls.key"}}
	values["flags"] = object{"memory": 1 << 30, "shadow": true, "debounce": "1s"}
	container := renderChart(t, values)["Deployment"].Spec.Template.Spec.Containers[0]
	if probe := container.Readiness.Get; probe.Scheme != "HTTPS" {
		t.Errorf("with a certificate, the probe is %+v", probe)
	}
	wantPhrases(t, strings.Join(container.Args, " "), "--debounce=1s --memory=1073741824 --shadow=true")

	delete(values, "zookeeper")
	values["replica"] = 3
	refusal, err := helmWith(t, values, "template", "decant")
	if err == nil {
		t.Error("a missing value and a misspelt one were accepted")
	}
	wantPhrases(t, string(refusal), "zookeeper", "replica")
}
