package starrocks

import (
	"context"
	"crypto/sha1" //nolint:gosec // the MySQL protocol prescribes it
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Dialer connects to the query port of one FE.
type Dialer func(context.Context) (net.Conn, error)

// Client is root's connection to one FE. It connects on first use, and again when it must.
type Client struct {
	db      *sql.DB
	timeout time.Duration
}

// NewClient returns a client whose every statement ends within timeout: an FE
// without a leader can leave one unanswered.
func NewClient(dial Dialer, password string, timeout time.Duration) (*Client, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd = "root", password
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(1)
	db.SetConnMaxIdleTime(time.Minute)
	return &Client{db: db, timeout: timeout}, nil
}

// Close ends the connection.
func (c *Client) Close() { _ = c.db.Close() } // nothing is pending that it could lose

// Ping logs in.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.db.PingContext(ctx)
}

// SetPassword changes root's password. Only its hash is sent, so no log or error can hold it.
func (c *Client) SetPassword(ctx context.Context, password string) error {
	once := sha1.Sum([]byte(password))                                         //nolint:gosec // as above
	err := c.exec(ctx, fmt.Sprintf("SET PASSWORD = '*%X'", sha1.Sum(once[:]))) //nolint:gosec // as above
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		// Its text may quote the hash.
		return fmt.Errorf("StarRocks refused to set root's password, with error %d", refusal.Number)
	}
	return err
}

func (c *Client) exec(ctx context.Context, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	_, err := c.db.ExecContext(ctx, statement)
	return err
}

// row holds text by lower-case column name: versions differ in their columns and their order.
type row map[string]string

// query runs a statement, and fails if its answer lacks one of the needed columns.
func (c *Client) query(ctx context.Context, statement string, needed ...string) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	rows, err := c.db.QueryContext(ctx, statement)
	if err == nil {
		defer func() { _ = rows.Close() }() // Err has said all there is
		var all []row
		if all, err = scan(rows, needed); err == nil {
			return all, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", statement, err)
}

func scan(rows *sql.Rows, needed []string) ([]row, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, pointers, present := make([]sql.NullString, len(columns)), make([]any, len(columns)), map[string]bool{}
	for i, name := range columns {
		columns[i], pointers[i] = strings.ToLower(name), &values[i]
		present[columns[i]] = true
	}
	for _, name := range needed {
		if !present[name] {
			return nil, fmt.Errorf("the answer has no column %s", name)
		}
	}
	var all []row
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		r := row{}
		for i, name := range columns {
			r[name] = values[i].String
		}
		all = append(all, r)
	}
	return all, rows.Err()
}

func (r row) is(column, value string) bool { return strings.EqualFold(r[column], value) }

// AccessDenied reports whether an FE has refused the password. Versions differ in the error's number.
func AccessDenied(err error) bool { return strings.Contains(serverMessage(err), "Access denied") }

// RefusedDecommission returns StarRocks' reason if it has refused a
// decommission for lack of BEs or of disk space, and otherwise "".
func RefusedDecommission(err error) string {
	if message := serverMessage(err); strings.Contains(message, "insufficient") {
		return strings.TrimPrefix(message, "Unexpected exception: ")
	}
	return ""
}

// serverMessage is all there is to go by: StarRocks gives nearly every error the number 1064.
func serverMessage(err error) string {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal.Message
	}
	return ""
}

// quote returns texts as a list of SQL strings.
func quote(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
	}
	return strings.Join(quoted, ", ")
}
