# Each key is the field that the refusal must name; its value is added to an otherwise good spec.
nodeSelector.paddock.io/owner: {nodeSelector: {paddock.io/owner: idle}}
nodeSelector.a=b: {nodeSelector: {a=b: c}}
driver.nodeSelector.paddock.io/owner: {driver: {nodeSelector: {paddock.io/owner: idle}}}
executor.template.spec.nodeSelector.paddock.io/owner: {executor: {template: {spec: {nodeSelector: {paddock.io/owner: idle}}}}}
sparkConf.spark.kubernetes.node.selector.paddock.io/owner: {sparkConf: {spark.kubernetes.node.selector.paddock.io/owner: idle}}
sparkConf.spark.kubernetes.executor.node.selector.paddock.io/owner: {sparkConf: {spark.kubernetes.executor.node.selector.paddock.io/owner: idle}}
driver.tolerations[0]: {driver: {tolerations: [{operator: Exists}]}}
executor.template.spec.tolerations[1]: {executor: {template: {spec: {tolerations: [{key: gpu}, {key: paddock.io/draining, operator: Exists}]}}}}
driver.template.spec.nodeName: {driver: {template: {spec: {nodeName: node-9}}}}
sparkConf.spark.kubernetes.authenticate.driver.serviceAccountName: {sparkConf: {spark.kubernetes.authenticate.driver.serviceAccountName: admin}}
sparkConf.spark.kubernetes.namespace: {sparkConf: {spark.kubernetes.namespace: default}}
sparkConf.spark.master: {sparkConf: {spark.master: local}}
sparkConf.spark.kubernetes.driver.master: {sparkConf: {spark.kubernetes.driver.master: "https://other.invalid"}}
driver.kubernetesMaster: {driver: {kubernetesMaster: "https://other.invalid"}}
sparkConf.spark.kubernetes.executor.podTemplateFile: {sparkConf: {spark.kubernetes.executor.podTemplateFile: /t.yaml}}
sparkConf.spark.kubernetes.driver.podTemplateContainerName: {sparkConf: {spark.kubernetes.driver.podTemplateContainerName: other}}
sparkConf.spark.kubernetes.driver.pod.featureSteps: {sparkConf: {spark.kubernetes.driver.pod.featureSteps: example.Step}}
sparkConf.spark.kubernetes.scheduler.name: {sparkConf: {spark.kubernetes.scheduler.name: other}}
executor.schedulerName: {executor: {schedulerName: other}}
batchScheduler: {batchScheduler: volcano}
driver.priorityClassName: {driver: {priorityClassName: system-node-critical}}
executor.template.spec.priorityClassName: {executor: {template: {spec: {priorityClassName: high}}}}
driver.hostNetwork: {driver: {hostNetwork: true}}
driver.template.spec.hostPID: {driver: {template: {spec: {hostPID: true}}}}
volumes[0].hostPath: {volumes: [{name: host, hostPath: {path: /}}]}
sparkConf.spark.kubernetes.driver.volumes.hostPath.x.mount.path: {sparkConf: {spark.kubernetes.driver.volumes.hostPath.x.mount.path: /x}}
driver.sidecars[0].securityContext.privileged: {driver: {sidecars: [{name: s, securityContext: {privileged: true}}]}}
executor.securityContext.capabilities.add[0]: {executor: {securityContext: {capabilities: {add: [SYS_ADMIN]}}}}
driver.initContainers[0].ports[0].hostPort: {driver: {initContainers: [{name: i, ports: [{containerPort: 80, hostPort: 80}]}]}}
mode: {mode: client}
sparkConf.spark.submit.deployMode: {sparkConf: {spark.submit.deployMode: client}}
mainApplicationFile: {mainApplicationFile: --conf}
sparkConf.spark.master=local: {sparkConf: {spark.master=local: ""}}
driver.labels.sparkoperator.k8s.io/app-name: {driver: {labels: {sparkoperator.k8s.io/app-name: other}}}
executor.template.metadata.labels.paddock.io/assignment: {executor: {template: {metadata: {labels: {paddock.io/assignment: a}}}}}
sparkConf.spark.kubernetes.driver.label.paddock.io/cluster-uid: {sparkConf: {spark.kubernetes.driver.label.paddock.io/cluster-uid: other}}
driver.template.metadata.ownerReferences: {driver: {template: {metadata: {ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: a, uid: b}]}}}}
driver.podName: {driver: {podName: someone-elses}}
sparkConf.spark.kubernetes.driver.pod.name: {sparkConf: {spark.kubernetes.driver.pod.name: someone-elses}}
driver.javaOptions: {driver: {javaOptions: '-Xss4m "-Dspark.kubernetes.namespace=default"'}}
sparkConf.spark.driver.extraJavaOptions: {sparkConf: {spark.driver.extraJavaOptions: -Dspark.master=local}}
sparkUIOptions.serviceType: {sparkUIOptions: {serviceType: NodePort}}
driverIngressOptions[0].ingressURLFormat: {driverIngressOptions: [{servicePort: 80, ingressURLFormat: other.example}]}
sparkConf.spark.kerberos.keytab: {sparkConf: {spark.kerberos.keytab: /etc/keytab}}
deps.files: {deps: {files: [/etc/hosts]}, sparkConf: {spark.kubernetes.file.upload.path: "s3a://bucket"}}
suspend: {suspend: true}
sparkVersion: {sparkVersion: 2.4.8}
driver.memory: {driver: {memory: 1Gi}}
executor.coreRequest: {executor: {coreRequest: 1e999999999}}
executor.coreLimit: {executor: {cores: 2, coreLimit: 1500m}}
deps.packages: {deps: {packages: ["example:no-version"]}}
driver.volumeMounts[0].name: {driver: {volumeMounts: [{name: missing, mountPath: /x}]}}
executor.instance: {executor: {instance: 2}}
