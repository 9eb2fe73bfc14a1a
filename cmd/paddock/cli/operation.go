package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
)

func (s *session) operationCommand() *cobra.Command {
	return Group("operation", "Look at, follow and cancel operations", s.operationList(), s.operationGet(), s.operationWatch(), s.operationCancel())
}

func (s *session) operationList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List operations, newest first", Args: arguments(0, 0)}
	var filter events.OperationFilter
	cmd.Flags().StringVar((*string)(&filter.Phase), "phase", "", "only operations in this phase")
	cmd.Flags().StringVar(&filter.ResourceRef, "resource", "", "only operations on this resource, as spark/etl or node/n2")
	cmd.Flags().StringVar(&filter.Type, "type", "", "only requests of this type, as spark.scale-in")
	cmd.Flags().StringVar(&filter.Source, "source", "", "only requests from this source")
	cmd.Flags().BoolVar(&filter.Active, "active", false, "leave out operations that have ended")
	limit := limitFlag(cmd)
	cmd.RunE = s.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return showList(s, cmd, c.Operations(cmd.Context(), filter), *limit, "operations", func(t *table, ops []events.Operation) {
			t.row("OPERATION", "REQUEST", "RESOURCE", "PHASE", "AGE", "TOOK", "MESSAGE")
			for _, op := range ops {
				t.row(op.OperationID, brief(string(op.Request.Kind())), op.ResourceRef, op.Phase, age(op.CreatedAt), lasted(&op.CreatedAt, op.CompletedAt), brief(op.Message))
			}
		})
	})
	return cmd
}

func (s *session) operationGet() *cobra.Command {
	return &cobra.Command{
		Use: "get ID", Short: "Show an operation, and its events as a timeline", Args: arguments(1, 1),
		RunE: s.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			op, err := c.Operation(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var story []client.Event
			if s.output == "" {
				if story, err = client.Collect(c.Events(cmd.Context(), client.EventFilter{OperationID: op.OperationID})); err != nil {
					return err
				}
			}
			return s.show(cmd, op, func(t *table) {
				showOperation(t, op)
				t.gap()
				showTimeline(t, op, story)
			})
		}),
	}
}

func showOperation(t *table, op *events.Operation) {
	t.field("Operation", op.OperationID)
	t.field("Request", fmt.Sprintf("%s (source %s, id %s)", op.Request.Kind(), op.Request.Source, op.Request.ID))
	t.field("Resource", op.ResourceRef)
	t.field("Phase", op.Phase)
	t.field("Step", op.Step)
	if op.Error != nil {
		t.field("Error", op.Error)
	} else {
		t.field("Message", op.Message)
	}
	if op.RetryCount > 0 {
		t.field("Retries", op.RetryCount)
	}
	for _, warning := range op.Warnings {
		t.field("Warning", warning)
	}
	t.field("Created", when(&op.CreatedAt))
	t.field("Duration", lasted(&op.CreatedAt, op.CompletedAt))
	if !op.Ended() {
		t.field("Deadline", when(op.DeadlineAt))
	}
}

// showTimeline gives each event's time from acceptance, and how long it was until the next.
func showTimeline(t *table, op *events.Operation, story []client.Event) {
	t.row("AT", "TOOK", "EVENT", "FROM", "DETAIL")
	for i, event := range story {
		took := ""
		if i+1 < len(story) {
			took = span(story[i+1].Time.Sub(event.Time))
		} else if !op.Ended() {
			took = span(time.Since(event.Time)) + " so far"
		}
		t.row("+"+span(event.Time.Sub(op.CreatedAt)), took, event.Kind(), emitter(event), summarize(event))
	}
}

func (s *session) operationWatch() *cobra.Command {
	return &cobra.Command{
		Use: "watch ID", Short: "Follow an operation to its end; exit 0 only if it succeeded", Args: arguments(1, 1),
		RunE: s.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			op, err := findOperation(cmd, c, args[0])
			if err != nil {
				return err
			}
			id := op.OperationID
			if op, err = c.Follow(cmd.Context(), id, (&progress{cmd: cmd}).story()); op == nil || !op.Ended() {
				return exitError{exitUnknown, stoppedFollowing(id, err)}
			}
			return errors.Join(err, s.show(cmd, op, func(t *table) { showEnd(t, op, false) }))
		}),
	}
}

// findOperation allows a moment for a request that was published just now.
func findOperation(cmd *cobra.Command, c *client.Client, id string) (*events.Operation, error) {
	for giveUp := time.Now().Add(time.Second); ; time.Sleep(100 * time.Millisecond) {
		op, err := c.Operation(cmd.Context(), id)
		if failure, ok := errors.AsType[*events.Error](err); !ok || failure.Code != events.NotFound || time.Now().After(giveUp) {
			return op, err
		}
	}
}

func (s *session) operationCancel() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel ID", Short: "Stop an operation or a job", Args: arguments(1, 1)}
	r := s.sender(cmd)
	cmd.RunE = s.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		op, err := findOperation(cmd, c, args[0])
		if err != nil {
			return err
		}
		cancel := events.Cancel{Noun: op.Request.Kind().Noun(), OperationID: op.OperationID}
		if !slices.ContainsFunc(events.NewRequests(), func(known events.Request) bool { return known.Kind() == cancel.Kind() }) {
			return events.Errorf(events.NotCancellable, "%s was refused when it was taken in", op.OperationID)
		}
		return r.submitAll([]events.Request{cancel}, false)
	})
	return cmd
}
