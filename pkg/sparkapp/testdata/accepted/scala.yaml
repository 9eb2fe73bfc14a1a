type: Scala
mode: cluster
image: registry.example/spark:4.0.1
imagePullPolicy: IfNotPresent
mainClass: example.WordCount
mainApplicationFile: local:///opt/jobs/word-count.jar
arguments: ["--top", "10", "10"]
sparkVersion: 4.0.1
sparkUIOptions:
  serviceLabels: {team: search}
restartPolicy: {type: OnFailure, onFailureRetries: 2}
driver:
  labels: {version: 4.0.1}
  coreRequest: "0.5"
  coreLimit: 800m
  memory: 512m
  serviceAccount: spark-operator-spark
  securityContext: &hardened
    capabilities: {drop: [ALL]}
    runAsUser: 185
    runAsGroup: 185
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    seccompProfile: {type: RuntimeDefault}
executor:
  instances: 2
  cores: 1
  memory: 512m
  securityContext: *hardened
