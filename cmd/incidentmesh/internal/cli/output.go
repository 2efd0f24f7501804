package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
)

// output prints for a person, or with --json for a program.
type output struct {
	cmd  *cobra.Command
	json bool
}

func (o *output) bind(cmd *cobra.Command) {
	o.cmd = cmd
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// value prints one line of JSON.
func (o *output) value(v any) error {
	encoder := json.NewEncoder(o.cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// message prints one line of JSON, with the field names of the REST API.
func (o *output) message(m proto.Message) error { return o.value(protoJSON{m}) }

// protoJSON lets a message stand inside an ordinary JSON value.
type protoJSON struct{ proto.Message }

func (p protoJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(p.Message)
}

// table prints rows in columns. The first row is the heading.
func (o *output) table(rows [][]string) error {
	writer := tabwriter.NewWriter(o.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = terminal.Line(cell)
		}
		fmt.Fprintln(writer, strings.Join(row, "\t"))
	}
	return writer.Flush()
}

// fields prints labelled lines, and leaves out those with no value.
func (o *output) fields(fields [][2]string) {
	for _, field := range fields {
		if field[1] != "" {
			o.printf("%-10s %s\n", field[0], terminal.Line(field[1]))
		}
	}
}

func (o *output) printf(format string, args ...any) {
	fmt.Fprintf(o.cmd.OutOrStdout(), format, args...)
}
