package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-project/paddock/cmd/paddock/input"
	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
)

func jobForm(cmd *cobra.Command, kind events.RequestKind) *form {
	f := newForm(cmd, kind)
	f.labels("label", "labels", "a label of the job")
	f.seconds("ttl", "ttlSeconds", "how long the job's Kubernetes objects stay after it ends")
	f.seconds("start-timeout", "startTimeoutSeconds", "fail the job if it has not started this long after its submission (default 10m)")
	return f
}

func (s *session) sparkSubmit() *cobra.Command {
	cmd := &cobra.Command{
		Use: "submit CLUSTER -f FILE", Short: "Run a SparkApplication, and follow it to its end", Args: arguments(1, 1),
		Example: "  paddock spark submit etl -f spark-pi.yaml --label pipeline=nightly",
	}
	r, f := s.sender(cmd), jobForm(cmd, "job.spark")
	file := cmd.Flags().StringP("file", "f", "", "a SparkApplication manifest, or its spec alone, in a YAML or JSON `file`; - is stdin")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *file == "" {
			return usagef("give the SparkApplication with --file")
		}
		d, document, err := readData(cmd, f.kind, *file)
		if err != nil {
			return err
		}
		if _, whole := d[d.spelling("spec")]; whole {
			if d, err = fromManifest(cmd, document.JSON); err != nil {
				return usagef("%s: %w", document.Place, err)
			}
		} else if _, isRequest := d[d.spelling("sparkApplicationSpec")]; !isRequest {
			d = data{"sparkApplicationSpec": document.JSON}
		}
		d.set("clusterName", args[0])
		return r.submit(f, d)
	}
	return cmd
}

// fromManifest takes a manifest's spec and labels, and warns of what it leaves.
func fromManifest(cmd *cobra.Command, raw json.RawMessage) (data, error) {
	var manifest struct {
		APIVersion, Kind string
		Metadata         struct {
			Namespace           string
			Labels, Annotations map[string]json.RawMessage
		}
		Spec json.RawMessage
	}
	// Status and the rest of the metadata are what kubectl adds to a manifest that it exports.
	var members struct {
		APIVersion any `json:"apiVersion"`
		Kind       any `json:"kind"`
		Metadata   any `json:"metadata"`
		Spec       any `json:"spec"`
		Status     any `json:"status"`
	}
	if failure := events.Decode("", raw, &members); failure != nil {
		return nil, failure
	}
	if err := json.Unmarshal(raw, &manifest); err != nil {
		return nil, fmt.Errorf("is not a Kubernetes manifest: %w", err)
	}
	if kind := strings.TrimSpace(manifest.Kind); kind != "" && !strings.EqualFold(kind, "SparkApplication") {
		return nil, fmt.Errorf("is a %s, not a SparkApplication", kind)
	}
	if version := strings.TrimSpace(manifest.APIVersion); version != "" && !strings.EqualFold(version, "sparkoperator.k8s.io/v1beta2") {
		return nil, fmt.Errorf("has the apiVersion %s, and Paddock takes sparkoperator.k8s.io/v1beta2", version)
	}
	if namespace := manifest.Metadata.Namespace; namespace != "" {
		notify(cmd, "Warning: the job runs in its cluster's namespace, which replaces the manifest's (%s)", namespace)
	}
	if len(manifest.Metadata.Annotations) > 0 {
		notify(cmd, "Warning: the manifest's metadata.annotations are left out")
	}
	labels := map[string]any{}
	for key, value := range manifest.Metadata.Labels {
		if !strings.HasPrefix(key, "paddock.io/") {
			labels[key] = value
		}
	}
	return data{"sparkApplicationSpec": manifest.Spec, "labels": labels}, nil
}

func (s *session) starRocksSQL() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sql CLUSTER (SQL | -f FILE)", Short: "Run SQL as a job, and print its output", Args: arguments(1, 2),
		Example: "  paddock starrocks sql bi 'SHOW DATABASES'\n  paddock starrocks sql bi -f load.sql --database sales",
	}
	r, f := s.sender(cmd), jobForm(cmd, "job.starrocks")
	f.text("database", "jobSpec.database", "the database to use")
	name := cmd.Flags().StringP("file", "f", "", "a `file` of SQL, or - for stdin")
	r.ended = func(c *client.Client, op *events.Operation) {
		err := printLog(cmd, c, events.LogQuery{OperationID: op.OperationID, Follow: true})
		if err != nil && op.Phase == events.OperationSucceeded {
			// The exit code is the SQL's, or a script would run it again.
			notify(cmd, "Warning: the SQL succeeded, but its output cannot be read: %v", err)
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (*name == "") == (len(args) == 1) {
			return usagef("give the SQL either as an argument or with --file")
		}
		sql := args[len(args)-1]
		if *name != "" {
			file, err := input.Read(*name, cmd.InOrStdin())
			if err != nil {
				return usage(err)
			}
			text, err := file.Text()
			if err != nil {
				return usage(err)
			}
			sql = string(text)
		}
		d := data{"clusterName": args[0]}
		d.set("jobSpec.sql", sql)
		return r.submit(f, d)
	}
	return cmd
}
