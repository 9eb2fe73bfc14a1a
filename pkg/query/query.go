// Package query answers paddock.query.<noun>.<get|list> from a process's copy
// of the ledger. Any process that runs a service answers, standbys too.
//
// It is Paddock's own package and may change.
package query

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"go.uber.org/zap"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
)

const (
	// syncTimeout is below a client's, so that it hears why there is no answer.
	syncTimeout = 3 * time.Second
	// maxInFlight bounds the memory that answers take.
	maxInFlight = 16
)

// endpoint answers one kind of query.
type endpoint func(store view, body []byte) (any, *events.Error)

// takes makes an endpoint of a function that answers a decoded question.
func takes[Question any](answer func(view, Question) (any, *events.Error)) endpoint {
	return func(store view, body []byte) (any, *events.Error) {
		var question Question
		if failure := events.DecodeQuery(body, &question); failure != nil {
			return nil, failure
		}
		return answer(store, question)
	}
}

func endpoints() map[events.QueryKind]endpoint {
	all := map[events.QueryKind]endpoint{
		"operation.get": takes(getOperation), "operation.list": takes(listOperations()),
		"node.get": takes(getNode), "node.list": takes(listNodes),
		"job.get": takes(getJob), "job.list": takes(listJobs()),
	}
	for _, engine := range []events.Engine{events.Spark, events.StarRocks} {
		all[events.QueryKind(engine+".get")] = takes(getCluster(engine))
		all[events.QueryKind(engine+".list")] = takes(listClusters(engine))
	}
	return all
}

type server struct {
	conn      *nats.Conn
	store     *ledger.Store
	log       *zap.Logger
	endpoints map[events.QueryKind]endpoint
	inFlight  chan struct{}
}

// Start answers queries from when it returns until ctx ends.
func Start(ctx context.Context, conn *nats.Conn, store *ledger.Store, log *zap.Logger) error {
	s := &server{conn: conn, store: store, log: log.Named("query"), endpoints: endpoints(), inFlight: make(chan struct{}, maxInFlight)}
	service, err := s.subscribe(ctx)
	if err != nil {
		return fmt.Errorf("serve queries: %w", err)
	}
	go s.keep(ctx, service)
	return nil
}

// keep subscribes again when micro has stopped the service, as it does once a flood of queries overflows.
func (s *server) keep(ctx context.Context, service micro.Service) {
	for {
		select {
		case <-ctx.Done():
			_ = service.Stop() // the connection is about to close
			return
		case <-time.After(time.Second):
		}
		if !service.Stopped() {
			continue
		}
		if again, err := s.subscribe(ctx); err != nil {
			s.log.Warn("Cannot serve queries", zap.Error(err))
		} else {
			service = again
		}
	}
}

func (s *server) subscribe(ctx context.Context) (micro.Service, error) {
	service, err := micro.AddService(s.conn, micro.Config{
		Name: "paddock", Version: "1.0.0", Description: "Paddock's operations, nodes, clusters and jobs", QueueGroup: "paddock",
	})
	if err != nil {
		return nil, err
	}
	for kind, answer := range s.endpoints {
		handler := micro.HandlerFunc(func(request micro.Request) { s.handle(ctx, request, answer) })
		if err := service.AddEndpoint(strings.ReplaceAll(string(kind), ".", "-"), handler, micro.WithEndpointSubject(kind.Subject())); err != nil {
			_ = service.Stop() // the first error is the one to report
			return nil, err
		}
	}
	return service, nil
}

// handle answers side by side with others, because each query waits for the ledger.
func (s *server) handle(ctx context.Context, request micro.Request, answer endpoint) {
	// micro reads its request when the handler returns, so the goroutine must not touch it.
	inbox, body := request.Reply(), request.Data()
	if inbox == "" {
		return
	}
	s.inFlight <- struct{}{}
	go func() {
		defer func() { <-s.inFlight }()
		if err := Reply(s.conn, inbox, s.answer(ctx, answer, body)); err != nil {
			s.log.Warn("Cannot answer a query", zap.Error(err))
		}
	}()
}

// answer first catches up, so that whoever has seen an event gets a record at least as new.
func (s *server) answer(ctx context.Context, answer endpoint, body []byte) any {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := s.store.Sync(ctx); err != nil {
		return events.QueryFailure{Error: events.Errorf(events.Unavailable, "cannot read the ledger, so ask again: %v", err)}
	}
	result, failure := answer(view{Store: s.store}, body)
	if failure != nil {
		return events.QueryFailure{Error: failure}
	}
	return result
}

// Reply sends the answer to a query, and marks an events.QueryFailure as micro does an error.
func Reply(conn *nats.Conn, inbox string, answer any) error {
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	message := &nats.Msg{Subject: inbox, Data: body}
	if failure, failed := answer.(events.QueryFailure); failed {
		status := http.StatusBadRequest
		switch failure.Error.Code {
		case events.NotFound:
			status = http.StatusNotFound
		case events.Unavailable:
			status = http.StatusServiceUnavailable
		}
		message.Header = nats.Header{micro.ErrorCodeHeader: {strconv.Itoa(status)}, micro.ErrorHeader: {string(failure.Error.Code)}}
	}
	return conn.PublishMsg(message)
}
