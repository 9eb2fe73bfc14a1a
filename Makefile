export CGO_ENABLED := 0

test: ## Run the tests
	go test ./...

lint: ## Run the type check
	go vet ./...

.PHONY: test lint
