type: Scala
image: registry.example/spark:4.0.1
mainClass: example.WordCount
mainApplicationFile: local:///opt/jobs/word-count.jar
sparkVersion: 4.0.1
driver:
  template:
    metadata:
      labels: {team: search}
      annotations: {example.com/owner: search}
    spec:
      serviceAccountName: spark
      tolerations: [{key: example.com/spot, operator: Exists}]
      containers:
        - name: spark-kubernetes-driver
          ports: [{name: debug, containerPort: 5005}]
          readinessProbe: {tcpSocket: {port: debug}}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 1, memory: 1Gi}
executor: {}
