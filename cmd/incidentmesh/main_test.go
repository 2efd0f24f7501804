package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"incidentmesh": main}) }

// TestScripts types the commands in testdata as a user would.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			address := testkit.FreeAddress(t)
			env.Setenv("INCIDENTMESH_LISTEN", address)
			env.Setenv("INCIDENTMESH_URL", "http://"+address)
			env.Setenv("INCIDENTMESH_GRPC_LISTEN", testkit.FreeAddress(t))
			env.Setenv("NOWHERE", testkit.FreeAddress(t))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// await PATH TEXT waits until the mesh answers with the text.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				testkit.Eventually(t, args[0]+" has "+args[1], func() bool { return answers(t, ts.Getenv("INCIDENTMESH_URL")+args[0], args[1]) })
			},
			"private": func(ts *testscript.TestScript, _ bool, args []string) {
				info, err := os.Stat(filepath.Join(ts.Getenv("WORK"), args[0]))
				if err != nil || info.Mode().Perm() != 0o600 {
					ts.Fatalf("%s is not private: %v, %v", args[0], info, err)
				}
			},
		},
	})
}

func answers(t *testing.T, url, text string) bool {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(resp.Body)
	return strings.Contains(string(body), text)
}
