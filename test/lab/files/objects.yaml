apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubeadm:cluster-admins"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "kubeadm:cluster-admins"}]
---
# kube-proxy needs a Node to run as. No kubelet stands behind this one.
apiVersion: v1
kind: Node
metadata: {name: hub}
spec: {unschedulable: true}
status: {addresses: [{type: InternalIP, address: 10.213.0.1}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: paddock-system}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: lab.paddock.io/local
volumeBindingMode: WaitForFirstConsumer
