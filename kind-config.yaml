kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: evalrun
nodes:
  - role: control-plane
    # The tests' hostPath volumes have one path on the host and on the node.
    extraMounts:
      - {hostPath: /tmp/evalrun-cluster/volumes, containerPath: /tmp/evalrun-cluster/volumes}
    kubeadmConfigPatches:
      - |
        kind: KubeletConfiguration
        maxPods: 250
