package starrocks

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Server is what an FE and a BE have in common, as StarRocks lists them.
type Server struct {
	Host string
	// Address is how ALTER SYSTEM names it.
	Address string
	Alive   bool
	// Problem is the error of its last heartbeat.
	Problem string
}

// Pod returns the name of the pod that registered under this host.
func (s Server) Pod() string {
	pod, _, _ := strings.Cut(s.Host, ".")
	return pod
}

// Frontend is a row of SHOW FRONTENDS.
type Frontend struct {
	Server
	ClusterID string
	Leader    bool
	// Votes is false for an observer.
	Votes bool
}

// Backend is a row of SHOW BACKENDS.
type Backend struct {
	Server
	ID             string
	Decommissioned bool
	Tablets        int
	// HasDisk means that it has reported its capacity. Until then it is given no tablets.
	HasDisk bool
}

func (r row) server(portColumn string) Server {
	return Server{Host: r["ip"], Address: r["ip"] + ":" + r[portColumn], Alive: r.is("alive", "true"), Problem: r["errmsg"]}
}

// Frontends lists the FEs.
func (c *Client) Frontends(ctx context.Context) ([]Frontend, error) {
	rows, err := c.query(ctx, "SHOW FRONTENDS", "ip", "editlogport", "role", "clusterid", "alive")
	frontends := make([]Frontend, len(rows))
	for i, r := range rows {
		frontends[i] = Frontend{Server: r.server("editlogport"), ClusterID: r["clusterid"], Leader: r.is("role", "LEADER"), Votes: !r.is("role", "OBSERVER")}
	}
	return frontends, err
}

// Backends lists the BEs.
func (c *Client) Backends(ctx context.Context) ([]Backend, error) {
	rows, err := c.query(ctx, "SHOW BACKENDS", "backendid", "ip", "heartbeatport", "alive", "systemdecommissioned", "tabletnum", "totalcapacity")
	backends := make([]Backend, len(rows))
	for i, r := range rows {
		// A count that cannot be read must never pass for zero.
		tablets, err := strconv.ParseUint(r["tabletnum"], 10, 31)
		if err != nil {
			return nil, fmt.Errorf("SHOW BACKENDS: the TabletNum of %s is %q", r["ip"], r["tabletnum"])
		}
		backends[i] = Backend{
			Server: r.server("heartbeatport"), ID: r["backendid"], Decommissioned: r.is("systemdecommissioned", "true"),
			Tablets: int(tablets), HasDisk: strings.ContainsAny(r["totalcapacity"], "123456789"),
		}
	}
	return backends, err
}

// Decommission starts moving the tablets off some BEs.
func (c *Client) Decommission(ctx context.Context, addresses ...string) error {
	return c.exec(ctx, "ALTER SYSTEM DECOMMISSION BACKEND "+quote(addresses...))
}

// CancelDecommission puts a BE back into service.
func (c *Client) CancelDecommission(ctx context.Context, address string) error {
	return c.exec(ctx, "CANCEL DECOMMISSION BACKEND "+quote(address))
}

// DropBackend has StarRocks forget a BE. StarRocks hardly checks that it is empty: the caller must.
func (c *Client) DropBackend(ctx context.Context, address string) error {
	return c.exec(ctx, "ALTER SYSTEM DROP BACKEND "+quote(address))
}

// DropFollower removes an FE from the group that elects the leader.
func (c *Client) DropFollower(ctx context.Context, address string) error {
	return c.exec(ctx, "ALTER SYSTEM DROP FOLLOWER "+quote(address))
}

// Setting returns the value in force of an FE setting.
func (c *Client) Setting(ctx context.Context, key string) (string, error) {
	rows, err := c.query(ctx, "ADMIN SHOW FRONTEND CONFIG LIKE "+quote(key), "key", "value")
	for _, r := range rows {
		if r.is("key", key) {
			return r["value"], nil
		}
	}
	return "", err
}

// SetSetting changes a setting of the running FEs, until they restart.
func (c *Client) SetSetting(ctx context.Context, key, value string) error {
	return c.exec(ctx, "ADMIN SET FRONTEND CONFIG ("+quote(key)+" = "+quote(value)+")")
}

// Queries returns the ids of the queries that this FE is running.
func (c *Client) Queries(ctx context.Context) ([]string, error) {
	return c.column(ctx, "SHOW PROC '/current_queries'", "queryid")
}

// Loads returns the labels of the cluster's unfinished loads.
func (c *Client) Loads(ctx context.Context) ([]string, error) {
	return c.column(ctx, "SELECT LABEL FROM information_schema.loads WHERE STATE NOT IN ('FINISHED', 'CANCELLED')", "label")
}

func (c *Client) column(ctx context.Context, statement, name string) ([]string, error) {
	rows, err := c.query(ctx, statement)
	values := make([]string, len(rows))
	for i, r := range rows {
		values[i] = r[name]
	}
	return values, err
}
