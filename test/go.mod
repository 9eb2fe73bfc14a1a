module github.com/paddock-project/paddock/test

go 1.26.0

require (
	github.com/gofrs/flock v0.13.2
	github.com/paddock-project/paddock v0.0.0
	github.com/stretchr/testify v1.12.1
	k8s.io/api v0.37.2
	k8s.io/apimachinery v0.37.2
	k8s.io/client-go v0.37.2
	k8s.io/cri-streaming v0.37.2
)

replace github.com/paddock-project/paddock => ../
