package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// healthcheckCommand is for a container's health check, in an image that has no other program.
func healthcheckCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use: "healthcheck", Short: "Exit 0 if the paddock serve at --admin-listen is ready", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if address == "" {
				return usagef("give --admin-listen, as to paddock serve")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
			defer cancel()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
			if err != nil {
				return usage(err)
			}
			// A transport of its own has no proxy.
			response, err := new(http.Transport).RoundTrip(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
			why, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // only to explain the status
			return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(why)))
		},
	}
	cmd.Flags().StringVar(&address, "admin-listen", "", "`address` of the process's admin server")
	return cmd
}
