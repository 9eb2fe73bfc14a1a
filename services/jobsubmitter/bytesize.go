package jobsubmitter

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/resource"
)

// byteSize is a flag written as a Kubernetes quantity, such as 64Mi.
type byteSize int64

func (b *byteSize) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Value() < 1<<10 {
		return errors.New("not a size of at least 1Ki, such as 64Mi")
	}
	*b = byteSize(size.Value())
	return nil
}

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (*byteSize) Type() string { return "size" }
