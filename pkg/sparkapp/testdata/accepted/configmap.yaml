type: Scala
image: registry.example/spark:4.0.1
mainClass: example.WordCount
mainApplicationFile: local:///opt/jobs/word-count.jar
sparkVersion: 4.0.1
hadoopConfigMap: hadoop
volumes:
  - name: settings
    configMap: {name: word-count}
driver:
  volumeMounts: [{name: settings, mountPath: /opt/jobs/settings}]
  configMaps: [{name: stop.words, path: /opt/jobs/words}]
  secrets: [{name: bucket, path: /opt/jobs/bucket, secretType: Generic}]
executor:
  volumeMounts: [{name: settings, mountPath: /opt/jobs/settings}]
  envFrom: [{configMapRef: {name: word-count}}]
