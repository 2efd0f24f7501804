package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// export is a session with its log, which eval can play.
type export struct {
	Session protoJSON   `json:"session"`
	Events  []protoJSON `json:"events"`
}

func exportOf(session *sessionv1.Session, events []*sessionv1.Event) export {
	e := export{Session: protoJSON{session}}
	for _, event := range events {
		e.Events = append(e.Events, protoJSON{event})
	}
	return e
}

func exportCommand() *cobra.Command {
	var r remote
	var dir string
	cmd := r.command("export KEY", "Write a session and its log as JSON, which eval can play", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		session, events, err := r.readSession(ctx, keyOf(args[0]))
		if err != nil {
			return err
		}
		if dir == "" {
			return r.value(exportOf(session, events))
		}
		data, err := json.MarshalIndent(exportOf(session, events), "", "  ")
		path := filepath.Join(dir, strings.ReplaceAll(session.GetKey(), ":", "-")+".json")
		if err := cmp.Or(err, os.MkdirAll(dir, 0o755), os.WriteFile(path, append(data, '\n'), 0o600)); err != nil {
			return err
		}
		r.printf("%s\n", path)
		return nil
	})
	cmd.Flags().StringVar(&dir, "out", "", "save it in this folder, in place of printing it")
	return cmd
}
