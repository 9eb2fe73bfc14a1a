package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
)

func (c clusters) list() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List clusters", Args: arguments(0, 0)}
	var filter events.ClusterFilter
	cmd.Flags().StringVar((*string)(&filter.Phase), "phase", "", "only clusters in this phase")
	cmd.Flags().StringToStringVarP(&filter.Labels, "label", "l", nil, "only clusters with this label, as `KEY=VALUE`")
	cmd.Flags().BoolVar(&filter.Active, "active", false, "leave out Released and Failed clusters")
	cmd.RunE = c.connected(func(cmd *cobra.Command, paddock *client.Client, _ []string) error {
		return showList(c.session, cmd, paddock.Clusters(cmd.Context(), c.engine, filter), 0, "clusters", showClusters)
	})
	return cmd
}

// showClusters puts those that have ended last, since they are kept for weeks.
func showClusters(t *table, all []events.Cluster) {
	t.row("CLUSTER", "PHASE", "AVAILABLE", "NODES", "NAMESPACE", "AGE", "LABELS", "MESSAGE")
	for _, ended := range []bool{false, true} {
		for _, cluster := range all {
			if cluster.Ended() == ended {
				t.row(cluster.ClusterName, cluster.Phase, yesNo(cluster.Available), size(&cluster), cluster.Namespace,
					age(cluster.CreatedAt), brief(pairs(cluster.Labels)), brief(cmp.Or(cluster.Message, errorText(cluster.LastError))))
			}
		}
	}
}

func size(cluster *events.Cluster) string {
	text := fmt.Sprint(len(cluster.NodeIDs))
	if cluster.Engine == events.StarRocks && len(cluster.NodeIDs) > 0 {
		text = fmt.Sprintf("%d FE, %d BE", len(cluster.FENodeIDs), len(cluster.BENodeIDs))
	}
	if lost := len(cluster.LostNodeIDs); lost > 0 {
		text += fmt.Sprintf(" (%d lost)", lost)
	}
	return text
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func (c clusters) get() *cobra.Command {
	return &cobra.Command{
		Use: "get NAME", Short: "Show a cluster", Args: arguments(1, 1),
		RunE: c.connected(func(cmd *cobra.Command, paddock *client.Client, args []string) error {
			cluster, err := paddock.Cluster(cmd.Context(), c.engine, args[0])
			if err != nil {
				return err
			}
			return c.show(cmd, cluster, func(t *table) { showCluster(t, cluster) })
		}),
	}
}

func showCluster(t *table, cluster *events.Cluster) {
	list := func(name string, items []string) { t.field(name, strings.Join(items, ", ")) }
	t.field("Cluster", cluster.Key())
	t.field("UID", cluster.UID)
	t.field("Phase", cluster.Phase)
	t.field("Available", yesNo(cluster.Available))
	t.field("Message", cluster.Message)
	t.field("Namespace", cluster.Namespace)
	list("Nodes", cluster.NodeIDs)
	list("Lost nodes", cluster.LostNodeIDs)
	if members := cluster.Components; members != nil {
		t.field("FEs", component(cluster.FENodeIDs, members.FE))
		t.field("BEs", component(cluster.BENodeIDs, members.BE))
	}
	if at := cluster.Endpoints; at != nil {
		t.field("MySQL", at.MySQL)
		t.field("HTTP", at.HTTP)
		t.field("Password Secret", at.PasswordSecret)
	}
	if config := cluster.StarRocksConfig; config != nil {
		t.field("Version", config.Version)
	}
	if config := cluster.SparkConfig; config != nil {
		t.field("Image", config.Image)
		t.field("Version", config.SparkVersion)
		list("Packages", config.Packages)
	}
	t.field("Labels", pairs(cluster.Labels))
	t.field("Selector", pairs(cluster.Selector))
	list("Secrets", cluster.Secrets)
	list("ConfigMaps", cluster.ConfigMaps)
	list("Allows", cluster.AllowFrom)
	t.field("Deletion protection", yesNo(cluster.DeletionProtection))
	t.field("Created", when(&cluster.CreatedAt))
	t.field("Ended", when(cluster.EndedAt))
	t.field("Last error", errorText(cluster.LastError))
}

func component(nodes []string, counts events.ComponentCounts) string {
	return fmt.Sprintf("%s (%d available, %d creating, %d failed)", strings.Join(nodes, ", "), counts.Available, counts.Creating, counts.Failed)
}
