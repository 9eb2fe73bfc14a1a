# What each service does in Kubernetes. The chart makes its roles from this, and
# `paddock doctor` checks it. A rule is cluster-wide unless it names a
# namespace; "system" is Paddock's own.

- services: [inventory]
  resources: [nodes]
  verbs: [get, list, watch, patch, delete]
- services: [inventory]
  resources: [pods]
  verbs: [list, watch]
- services: [inventory]
  resources: [pods/eviction]
  verbs: [create]
# A helper pod is known by its owner.
- services: [inventory]
  resources: [serviceaccounts]
  verbs: [get]
- services: [inventory]
  group: apps
  resources: [statefulsets]
  verbs: [get]
# Joining a machine: its SSH Secret, a bootstrap token, and the cluster's address.
- services: [inventory]
  namespace: system
  resources: [secrets]
  verbs: [get]
- services: [inventory]
  namespace: kube-system
  resources: [secrets]
  verbs: [get, create, delete]
- services: [inventory]
  namespace: kube-public
  resources: [configmaps]
  names: [cluster-info, kube-root-ca.crt]
  verbs: [get]

# What every cluster has. Its namespace is not known in advance.
- services: [spark-cluster, starrocks-cluster]
  resources: [namespaces]
  verbs: [get, list, watch, create, patch]
- services: [spark-cluster, starrocks-cluster]
  resources: [secrets, configmaps]
  verbs: [get, list, watch, create, patch, delete]
- services: [spark-cluster, starrocks-cluster]
  group: networking.k8s.io
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch]
- services: [spark-cluster, starrocks-cluster]
  group: admissionregistration.k8s.io
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list, watch]

- services: [spark-cluster]
  resources: [serviceaccounts, persistentvolumes]
  verbs: [get, list, watch, create, patch]
- services: [spark-cluster]
  group: rbac.authorization.k8s.io
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, patch, delete]
# A Spark driver's rights, which only one who has them can grant.
- services: [spark-cluster]
  resources: [pods, configmaps, persistentvolumeclaims, services]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]

- services: [starrocks-cluster]
  group: apps
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- services: [starrocks-cluster]
  resources: [services, persistentvolumeclaims]
  verbs: [get, list, watch, create, patch]
- services: [starrocks-cluster]
  resources: [pods]
  verbs: [get, list, watch, delete]
- services: [starrocks-cluster]
  resources: [events]
  verbs: [create]
- services: [starrocks-cluster]
  group: storage.k8s.io
  resources: [storageclasses]
  verbs: [list]
# How an FE is reached from outside its Kubernetes cluster. The chart leaves it out.
- services: [starrocks-cluster]
  outsideOnly: true
  resources: [pods/portforward]
  verbs: [get, create]

- services: [job-submitter]
  group: sparkoperator.k8s.io
  resources: [sparkapplications]
  verbs: [get, list, watch, create, patch, delete]
- services: [job-submitter]
  group: batch
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- services: [job-submitter]
  resources: [pods]
  verbs: [get, list, watch, delete]
- services: [job-submitter]
  resources: [pods/log]
  verbs: [get]

- services: [cleaner]
  group: sparkoperator.k8s.io
  resources: [sparkapplications]
  verbs: [get, list, watch, delete]
- services: [cleaner]
  group: batch
  resources: [jobs]
  verbs: [get, list, watch, delete]
- services: [cleaner]
  resources: [namespaces]
  verbs: [get, patch, delete]
- services: [cleaner]
  resources: [persistentvolumeclaims]
  verbs: [get, list, update, delete]
- services: [cleaner]
  resources: [pods, services, configmaps, secrets, serviceaccounts, persistentvolumes]
  verbs: [get, list, delete]
- services: [cleaner]
  group: apps
  resources: [statefulsets]
  verbs: [get, list, delete]
- services: [cleaner]
  group: rbac.authorization.k8s.io
  resources: [roles, rolebindings]
  verbs: [get, list, delete]
- services: [cleaner]
  group: networking.k8s.io
  resources: [networkpolicies]
  verbs: [get, list, delete]
