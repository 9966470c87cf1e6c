# The least that `stap --remote k8s://...` needs, granted to the group spile-users. Set SPILE_NAMESPACE=spile.
# Whoever may make privileged pods is root on every node.
apiVersion: v1
kind: Namespace
metadata:
  name: spile
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: spile, namespace: spile}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, watch]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: spile, namespace: spile}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spile}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: spile-users}]
---
# This finds the nodes and the pods to trace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: spile}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: spile}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spile}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: spile-users}]
