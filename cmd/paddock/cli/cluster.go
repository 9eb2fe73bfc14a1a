package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-project/paddock/cmd/paddock/input"
	"github.com/paddock-project/paddock/events"
)

// clusters makes the commands of one engine.
type clusters struct {
	*session
	engine events.Engine
}

func (s *session) clusterCommand(engine events.Engine) *cobra.Command {
	c := clusters{s, engine}
	title, job := "Spark", s.sparkSubmit()
	if engine == events.StarRocks {
		title, job = "StarRocks", s.starRocksSQL()
	}
	return Group(string(engine), "Create, resize and release "+title+" clusters, and run jobs on them",
		c.create(), c.update(), c.scaleOut(), c.scaleIn(), c.release(), job, c.list(), c.get())
}

// change returns a command that sends one request about a named cluster.
func (c clusters) change(verb, short string) (*cobra.Command, *sender, *form) {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Args: arguments(1, 1)}
	r, f := c.sender(cmd), newForm(cmd, events.RequestKind(string(c.engine)+"."+verb))
	cmd.RunE = func(_ *cobra.Command, args []string) error { return r.submit(f, data{"clusterName": args[0]}) }
	return cmd, r, f
}

// configure is change for create and update, whose data can also come from a file.
func (c clusters) configure(verb, short string) (*cobra.Command, *form) {
	cmd, r, f := c.change(verb, short)
	file := cmd.Flags().StringP("file", "f", "", "a JSON or YAML `file` of the request's data, or - for stdin; NAME and flags override it")
	cmd.Args = arguments(0, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d := data{}
		var err error
		switch {
		case *file != "":
			if d, _, err = readData(cmd, f.kind, *file); err != nil {
				return err
			}
		case len(args) == 0:
			return usage(arguments(1, 1)(cmd, args))
		case f.patches() && !f.changes():
			return usagef("give a setting to change; see `%s --help`", cmd.CommandPath())
		}
		if len(args) > 0 {
			d.set("clusterName", args[0])
		}
		return r.submit(f, d)
	}
	f.labels("label", "labels", "a label of the cluster")
	f.labels("selector", "selector", "a label that the cluster's nodes must have")
	f.tolerations()
	f.list("secret", "secrets", "`name` of a Secret to keep in the cluster's namespace")
	f.list("config-map", "configMaps", "`name` of a ConfigMap to keep in the cluster's namespace")
	f.list("allow-from", "allowFrom", "a `cluster` whose pods may connect, as spark/etl")
	f.toggle("deletion-protection", "deletionProtection", "refuse to release the cluster")
	if c.engine == events.Spark {
		sparkSettings(f)
	} else {
		starRocksSettings(f)
	}
	return cmd, f
}

func readData(cmd *cobra.Command, kind events.RequestKind, name string) (data, input.Document, error) {
	file, err := input.Read(name, cmd.InOrStdin())
	if err != nil {
		return nil, input.Document{}, usage(err)
	}
	document, err := file.Document()
	if err != nil {
		return nil, document, usage(err)
	}
	d, err := parseData(kind, document.JSON)
	if err != nil {
		return nil, document, usagef("%s: %w", document.Place, err)
	}
	return d, document, nil
}

func sparkSettings(f *form) {
	f.text("image", "sparkConfig.image", "the jobs' default image, which is pulled on each node")
	f.text("spark-version", "sparkConfig.sparkVersion", "the jobs' default Spark version")
	f.list("image-pull-secret", "sparkConfig.imagePullSecrets", "`name` of a Secret to pull images with")
	f.entries("conf", "sparkConfig.sparkConf", "a default Spark property")
	f.list("package", "sparkConfig.packages", "a Maven package to resolve on each node, as `GROUP:ARTIFACT:VERSION`")
	f.list("repository", "sparkConfig.repositories", "`URL` of a Maven repository")
}

func starRocksSettings(f *form) {
	f.text("version", "starRocksConfig.version", "the StarRocks version, such as 3.3.9")
	f.list("image-pull-secret", "starRocksConfig.imagePullSecrets", "`name` of a Secret to pull images with")
	f.text("root-password-secret", "starRocksConfig.rootPasswordSecretRef", "`name` of the Secret with root's password (default: one is generated)")
	for _, role := range []string{"fe", "be"} {
		at, each := "starRocksConfig."+role+".", "each "+strings.ToUpper(role)
		f.text(role+"-image", at+"image", "the image of "+each)
		f.labels(role+"-requests", at+"resources.requests", "a resource that "+each+" requests")
		f.labels(role+"-limits", at+"resources.limits", "a resource limit of "+each)
		f.text(role+"-storage", at+"storageSize", "the `size` of the volume of "+each)
		f.text(role+"-storage-class", at+"storageClassName", "the storage class of "+each)
		f.entries(role+"-config", at+"config", "a setting in "+role+".conf")
	}
}

func (c clusters) create() *cobra.Command {
	cmd, f := c.configure("create", "Make a cluster of idle nodes")
	f.text("namespace", "namespace", "the cluster's namespace (default: "+string(c.engine)+"-NAME)")
	if c.engine == events.Spark {
		cmd.Example = "  paddock spark create etl --count 2 --image apache/spark:3.5.5 --spark-version 3.5.5"
		chooseNodes(f, "take")
		return cmd
	}
	cmd.Example = "  paddock starrocks create bi --version 3.3.9 --fe-count 1 --be-nodes n3,n4,n5"
	for _, role := range []string{"fe", "be"} {
		f.list(role+"-nodes", role+"NodeIds", "`names` of the nodes for "+strings.ToUpper(role)+"s")
		f.number(role+"-count", role+"Count", "the `number` of "+strings.ToUpper(role)+"s")
	}
	return cmd
}

func (c clusters) update() *cobra.Command {
	cmd, f := c.configure("update", "Change a cluster's settings; a list that is given replaces the old one")
	f.unset()
	return cmd
}

func chooseNodes(f *form, verb string) {
	f.list("nodes", "nodeIds", "`names` of the nodes to "+verb)
	f.number("count", "count", "the `number` of nodes to "+verb)
}

func (c clusters) resize(verb, short, action string) (*cobra.Command, *form) {
	cmd, _, f := c.change(verb, short)
	chooseNodes(f, action)
	if c.engine == events.StarRocks {
		f.choice("role", "role", "be (default) or fe", "be", "fe")
	}
	return cmd, f
}

func drainFlag(f *form) {
	f.choice("drain", "drain", "what to do about running work: block (default), wait or evict", "block", "wait", "evict")
}

func (c clusters) scaleOut() *cobra.Command {
	cmd, f := c.resize("scale-out", "Add idle nodes to a cluster", "add")
	f.labels("selector", "selector", "a label that the nodes must have, in place of the cluster's selector")
	return cmd
}

func (c clusters) scaleIn() *cobra.Command {
	cmd, f := c.resize("scale-in", "Give some of a cluster's nodes back to the pool", "remove")
	drainFlag(f)
	return cmd
}

func (c clusters) release() *cobra.Command {
	cmd, r, f := c.change("release", "End a cluster and give its nodes back")
	drainFlag(f)
	if c.engine == events.Spark {
		return cmd
	}
	f.toggle("retain-data", "retainData", "keep the volume claims and their namespace")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before deleting the data")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := f.request(data{"clusterName": args[0]})
		if err != nil {
			return err
		}
		if release := request.(*events.StarRocksRelease); !release.RetainData && !*yes && !r.dryRun {
			if err := confirmDeletion(cmd, release.ClusterName); err != nil {
				return err
			}
		}
		return r.submitAll([]events.Request{request}, false)
	}
	return cmd
}

// confirmDeletion asks only if there is a person to ask.
func confirmDeletion(cmd *cobra.Command, clusterName string) error {
	if in, ok := cmd.InOrStdin().(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return nil
	}
	cmd.PrintErrf("This deletes all data of starrocks/%s; --retain-data keeps it. Go on? [y/N] ", clusterName)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
		_, _ = fmt.Fprintln(cmd.ErrOrStderr())
	}
	return errors.New("nothing was released")
}
