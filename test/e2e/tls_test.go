//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestMutualTLSInsideAndTLS12Outside(t *testing.T) {
	t.Parallel()
	issue := func() string {
		dir := t.TempDir()
		if testkit.Start(t, nil, binary(t, "../deploy/mesh-tls.sh"), dir).Wait() != 0 {
			t.Fatal("no certificate was made")
		}
		return dir
	}
	own, foreign := issue(), issue()
	f := prepare(t)
	f.env = append(f.env, "INCIDENTMESH_MESH_TOKEN=", "INCIDENTMESH_LOG_JSON=true", "INCIDENTMESH_MESH_TLS_CA="+own+"/ca.crt",
		"INCIDENTMESH_MESH_TLS_CERT="+own+"/tls.crt", "INCIDENTMESH_MESH_TLS_KEY="+own+"/tls.key", "INCIDENTMESH_TLS_CERT="+own+"/tls.crt", "INCIDENTMESH_TLS_KEY="+own+"/tls.key")
	for _, name := range []string{"writeback", "ingress", "session", "agentproxy"} {
		f.start(name)
	}
	body := harness.Delivery(t, "triggered", f.pager.Open("Q1"), "")
	testkit.Eventually(t, "a webhook is taken over TLS 1.2", func() bool {
		return testkit.Start(t, nil, testkit.Require(t, "curl"), "--fail", "-sS", "--tls-max", "1.2", "--cacert", own+"/ca.crt", "--data-binary", string(body),
			"-H", pagerduty.SignatureHeader+": "+pagerduty.Sign(harness.SigningSecret, body), "https://"+f.addresses["http"]+"/v1/channels/pagerduty").Wait() == 0
	})
	f.awaitNote(finding)
	testkit.Contains(t, f.services["session"].String(), `"msg":"serving gRPC"`)

	for flags, want := range map[string]bool{
		"-cert " + own + "/tls.crt -key " + own + "/tls.key": true, "-cert " + foreign + "/tls.crt -key " + foreign + "/tls.key": false, "": false,
	} {
		args := append(strings.Fields(flags), "-connect-timeout", "5", "-cacert", own+"/ca.crt", f.addresses["session"], "incidentmesh.session.v1.SessionService/ListSessions")
		if got := testkit.Start(t, nil, binary(t, "tools/grpcurl"), args...).Wait() == 0; got != want {
			t.Errorf("with %q, being let in is %t", flags, got)
		}
	}
}
