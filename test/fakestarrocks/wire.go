package fakestarrocks

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // the MySQL protocol prescribes it
	"io"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/server"
)

const (
	generalError  = 1064
	notPreparable = 1295
)

// Accepts reports whether a password is root's.
func (c *Cluster) Accepts(password string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	once := sha1.Sum([]byte(password)) //nolint:gosec // as above
	twice := sha1.Sum(once[:])         //nolint:gosec // as above
	return password == "" && c.rootHash == nil || bytes.Equal(twice[:], c.rootHash)
}

// Serve answers a MySQL client as the FE at a host, until it hangs up or ctx ends.
func (c *Cluster) Serve(ctx context.Context, fe string, stream io.ReadWriteCloser) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	// The library wants a net.Conn, and a statement must end when its client goes.
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { _, _ = near.Close(), stream.Close() })
	go func() {
		_, _ = io.Copy(far, stream)
		hangUp()
	}()
	w := &wire{Conn: near, out: stream, session: c.Session(fe)}
	w.exec = func(sql string) (Result, error) { return w.session.Exec(ctx, sql) }
	conn, err := server.NewServerWithAuth("5.1.0", mysql.DEFAULT_COLLATION_ID, mysql.AUTH_NATIVE_PASSWORD, nil, nil, w).NewCustomizedConn(w, w, w)
	for err == nil && !conn.Closed() {
		err = conn.HandleCommand()
	}
}

// wire is one connection, and the library's handlers for it.
type wire struct {
	net.Conn
	server.EmptyHandler
	out     io.Writer
	session *Session
	exec    func(string) (Result, error)
	salt    []byte
}

// Write notes the salt in the greeting. The library keeps it to itself, and
// checks only passwords that it has in the clear; StarRocks has only a hash.
func (w *wire) Write(packet []byte) (int, error) {
	if w.salt == nil {
		_, rest, _ := bytes.Cut(packet[5:], []byte{0})
		w.salt = append(bytes.Clone(rest[4:12]), rest[31:43]...)
	}
	return w.out.Write(packet)
}

func (*wire) GetCredential(user string) (server.Credential, bool, error) {
	return server.Credential{Passwords: []string{""}, AuthPluginName: mysql.AUTH_NATIVE_PASSWORD}, user == "root", nil
}

func (*wire) OnAuthSuccess(*server.Conn) error { return nil }

func (*wire) OnAuthFailure(*server.Conn, error) {}

func (*wire) Validate(plugin string) bool { return plugin == mysql.AUTH_NATIVE_PASSWORD }

func (w *wire) Authenticate(_ *server.Conn, _ string, scramble []byte) error {
	s := w.session
	s.mu.Lock()
	defer s.mu.Unlock()
	offered := len(scramble) > 1
	if !offered && s.rootHash == nil || len(scramble) == sha1.Size && s.rootHash != nil && mysql.CompareNativePassword(scramble, s.rootHash, w.salt) {
		return nil
	}
	code, using := uint16(generalError), map[bool]string{true: "YES", false: "NO"}[offered]
	if s.atLeast(3, 3) {
		code = mysql.ER_ACCESS_DENIED_ERROR
	}
	return mysql.NewError(code, "Access denied for user 'root' (using password: "+using+")")
}

func (w *wire) UseDB(name string) error {
	if name == "" {
		return nil
	}
	_, err := w.HandleQuery("USE " + name)
	return err
}

func (w *wire) HandleQuery(sql string) (*mysql.Result, error) {
	result, err := w.exec(sql)
	if err != nil {
		return nil, &mysql.MyError{Code: generalError, State: mysql.DEFAULT_MYSQL_STATE, Message: err.Error()}
	}
	if result.Columns == nil {
		return &mysql.Result{}, nil
	}
	set := &mysql.Resultset{}
	for _, name := range result.Columns {
		set.Fields = append(set.Fields, &mysql.Field{Name: []byte(name), Charset: 33, Type: mysql.MYSQL_TYPE_VAR_STRING})
	}
	for _, row := range result.Rows {
		var data mysql.RowData
		for _, value := range row {
			data = append(data, mysql.PutLengthEncodedString([]byte(value))...)
		}
		set.RowDatas = append(set.RowDatas, data)
	}
	return mysql.NewResult(set), nil
}

func (*wire) HandleStmtPrepare(string) (int, int, any, error) {
	return 0, 0, nil, mysql.NewError(notPreparable, "This command is not supported in the prepared statement protocol yet")
}
