package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
)

func Example() {
	ctx := context.Background()
	paddock, err := client.Connect(os.Getenv("NATS_URL"), client.Options{Source: "/billing"})
	if err != nil {
		panic(err)
	}
	defer paddock.Close()

	// With an id, running this again starts nothing and gives the same result.
	op, err := paddock.Do(ctx, events.NodeAdd{NodeName: "n1"}, client.WithID("ticket-4711"))
	if err != nil {
		panic(err)
	}
	fmt.Println(op.OperationID, op.ResourceRef, op.Phase)
	// Output: op-aed6bd3c4048a8bc73dd node/n1 Succeeded
}

func ExampleClient_Wait() {
	ctx := context.Background()
	paddock, err := client.Connect(os.Getenv("NATS_URL"), client.Options{})
	if err != nil {
		panic(err)
	}
	defer paddock.Close()

	receipt, err := paddock.Send(ctx, events.NodeAdd{NodeName: "n2", Capacity: &events.Capacity{Memory: "64"}})
	if err != nil {
		panic(err)
	}
	_, err = paddock.Wait(ctx, receipt, func(event client.Event) { fmt.Println(event.Kind()) })
	if failure, ok := errors.AsType[*events.Error](err); ok {
		fmt.Println(failure.Code, failure.Details.Field)
	}
	// Output:
	// operation.accepted
	// operation.failed
	// InvalidRequest capacity.memory
}

func ExampleClient_Events() {
	ctx := context.Background()
	paddock, err := client.Connect(os.Getenv("NATS_URL"), client.Options{})
	if err != nil {
		panic(err)
	}
	defer paddock.Close()

	position, err := paddock.Position(ctx)
	if err != nil {
		panic(err)
	}
	if _, err := paddock.Do(ctx, events.NodeDelete{NodeName: "n3"}); err != nil {
		panic(err)
	}
	// Keep each event's Sequence, and give it as After to carry on from there.
	for event, err := range paddock.Events(ctx, client.EventFilter{Noun: "operation", After: position}) {
		if err != nil {
			panic(err)
		}
		fmt.Println(event.Kind(), event.Subject)
	}
	// Output:
	// operation.accepted node/n3
	// operation.succeeded node/n3
}
