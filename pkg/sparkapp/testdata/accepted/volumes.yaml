type: Java
image: registry.example/spark:4.0.1
mainClass: example.WordCount
mainApplicationFile: local:///opt/jobs/word-count.jar
sparkVersion: 4.0.1
volumes:
  - name: spark-local-dir-1
    emptyDir: {medium: Memory, sizeLimit: 1Gi}
  - name: handover
    emptyDir: {}
driver:
  volumeMounts: [{name: spark-local-dir-1, mountPath: /scratch}]
  initContainers:
    - {name: fetch, image: registry.example/fetch:1, volumeMounts: [{name: handover, mountPath: /out}]}
executor:
  volumeMounts: [{name: spark-local-dir-1, mountPath: /scratch}]
