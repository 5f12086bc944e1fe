# shellcheck shell=bash
# The built-in backend of hack/cluster: real Kubernetes, with no container engine and no registry.
# It lives in its own network, mount, PID and cgroup namespaces. Nothing in it has a route out,
# and ending its first process ends all the others. Its logs are in $STATE/log.

NODE_IP=10.88.0.1 POD_CIDR=10.88.0.0/16 SERVICE_CIDR=10.96.0.0/16
BASE_IMAGE=localhost/evalrun-base:1

first_process() { cat "$STATE/pid" 2>/dev/null; }

# After a reboot the recorded id may belong to any process.
exists() { grep -qa 'hack/cluster.init' "/proc/$(first_process)/cmdline" 2>/dev/null; }

enter() { exec nsenter --target "$(first_process)" --net "$@"; }

inside() { nsenter --target "$(first_process)" --all "$@"; }

images() { inside ctr --namespace k8s.io images "$@"; }

on_node() { inside "$@"; }

address() { echo $NODE_IP; }

write_config() {
  mkdir -p "$STATE"/{log,pki,cni,sysctl} && cd "$STATE"
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=cluster -keyout pki/api.key -out pki/api.crt \
    -addext "subjectAltName=IP:$NODE_IP,IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  openssl genrsa -out pki/accounts.key 2048 2>/dev/null
  local token; token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >pki/tokens.csv
  {
    kubectl config set-cluster local --server="https://$NODE_IP:6443" --certificate-authority=pki/api.crt --embed-certs
    kubectl config set-credentials admin --token="$token"
    kubectl config set-context local --cluster=local --user=admin
    kubectl config use-context local
  } >/dev/null
  cat >cni/10-bridge.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods0", "isGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$POD_CIDR", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$STATE/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "$(dirname "$(command -v kubelet)")/../lib/cni"
    conf_dir = "$STATE/cni"
TOML
  cat >Corefile <<CORE
cluster.local {
  bind $NODE_IP
  kubernetes {
    kubeconfig $KUBECONFIG local
  }
}
CORE
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
failCgroupV1: false
oomScoreAdj: 0
maxOpenFiles: 0
resolvConf: ""
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
maxPods: 250
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi, nodefs.available: "0%", imagefs.available: "0%"}
# Without a cgroup for each pod, the kubelet panics when it takes a dying container for one to resize.
featureGates: {KubeletInUserNamespace: true, InPlacePodVerticalScaling: false}
YAML
}

# Give the kubelet private copies of what it would otherwise change for the whole host.
isolate() {
  hostname node
  mount --make-rshared /
  for dir in /run /var/log /var/lib/cni; do mkdir -p $dir && mount -t tmpfs none $dir; done
  for knob in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local copy=$STATE/sysctl/${knob//[\/=]/_}
    echo "${knob#*=}" >"$copy" && mount --bind "$copy" "/proc/sys/${knob%=*}"
  done
  local v1; v1=$(awk -F: '$2 != "" && $2 !~ /^name=/ {print $2}' /proc/self/cgroup)
  umount -R /sys/fs/cgroup
  mount -t sysfs none /sys
  if [ -z "$v1" ]; then mount -t cgroup2 none /sys/fs/cgroup; else
    mount -t tmpfs none /sys/fs/cgroup
    for c in $v1; do mkdir "/sys/fs/cgroup/$c" && mount -t cgroup -o "$c" none "/sys/fs/cgroup/$c"; done
  fi
  ip link set lo up
  ip link add pods0 type bridge
  ip link set pods0 address 02:00:0a:58:00:01
  ip addr add $NODE_IP/16 dev pods0
  ip link set pods0 up
  ip route add $SERVICE_CIDR dev pods0
}

# Starts a program, and starts it again whenever it ends, as a node's init system does.
launch() {
  while true; do
    "$@" &
    echo $! >"$1.pid"
    wait $! || true
    sleep 1
  done >"log/$1.log" 2>&1 &
}

kill_api_server() { inside kill -KILL "$(cat "$STATE/kube-apiserver.pid")"; }

# The first process.
init() {
  [ $$ = 1 ] || fail "init runs only inside the cluster's namespaces; use: make up"
  cd "$STATE"
  isolate
  launch containerd --config containerd.toml
  launch etcd --data-dir /run/etcd
  launch kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$NODE_IP \
    --tls-cert-file=pki/api.crt --tls-private-key-file=pki/api.key --token-auth-file=pki/tokens.csv \
    --service-account-key-file=pki/accounts.key --service-account-signing-key-file=pki/accounts.key \
    --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=$SERVICE_CIDR \
    --authorization-mode=RBAC --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
    --kubelet-preferred-address-types=InternalIP
  until_true kubectl get --raw /readyz
  launch kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 \
    --service-account-private-key-file=pki/accounts.key --root-ca-file=pki/api.crt
  launch coredns -conf Corefile
  launch kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
  launch kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr=$POD_CIDR --conntrack-max-per-core=0 --oom-score-adj=0
  launch kubelet --kubeconfig="$KUBECONFIG" --config=kubelet.yaml --node-ip=$NODE_IP \
    --root-dir="$STATE/kubelet" --cert-dir="$STATE/kubelet/pki"
  wait
}

# The cluster outlives its caller, so it must not inherit the caller's pipes or locks.
detach() {
  for descriptor in /proc/self/fd/*; do
    descriptor=${descriptor##*/}
    ((descriptor < 3)) || exec {descriptor}>&-
  done
  exec setsid "$@"
}

start() {
  [ "$(id -u)" = 0 ] || fail "with no Docker or Podman running, the cluster needs root"
  (write_config)
  detach unshare --net --mount --uts --cgroup --pid --fork --kill-child --mount-proc \
    "$ROOT/hack/cluster" init </dev/null >"$STATE/log/init.log" 2>&1 &
  until_true pgrep -P $!
  pgrep -P $! >"$STATE/pid"
  until_true grep -q 'containerd successfully booted' "$STATE/log/containerd.log"
  load_pause_image
  until_true inside kubectl wait --for=condition=Ready node/node --timeout=1s
  until_true inside kubectl get serviceaccount default
}

stop() {
  exists || return 0
  kill -KILL "$(first_process)"
  until_true test ! -e "/proc/$(first_process)/ns/net"
}

builder() { STORAGE_DRIVER=overlay BUILDAH_ISOLATION=chroot buildah "$@"; }

# image_from NAME FOLDER OPTION...: makes an image of one root filesystem. OPTIONs go to `buildah config`.
image_from() {
  local container; container=$(builder from scratch)
  builder add --quiet "$container" "$2" / >/dev/null
  builder config "${@:3}" "$container"
  builder commit --quiet --rm "$container" "$1" >/dev/null
  rm -r "$2"
}

# buildah compresses a layer again at every push, unless the layout holds it uncompressed.
keep_lower_layers() {
  local layer
  for layer in $(builder inspect --format '{{range .OCIv1.RootFS.DiffIDs}}{{println .Hex}}{{end}}' "$1" | head -n -1); do
    [ ! -e "$2/$layer" ] || continue
    [ -e "$STATE/layers/$layer" ] || builder push --quiet --disable-compression "$1" "dir:$STATE/layers"
    mv "$STATE/layers/$layer" "$2"
  done
  rm -rf "$STATE/layers"
}

# Sends containerd only the layers that it lacks, so that a change of source costs a megabyte.
load() {
  local layout=$STATE/images
  mkdir -p "$layout/blobs/sha256" && rm -f "$layout/index.json"
  keep_lower_layers "$1" "$layout/blobs/sha256"
  builder push --quiet "$1" "oci:$layout:$1"
  inside ctr --namespace k8s.io content ls --quiet | sed 's|sha256:|blobs/sha256/|' >"$STATE/loaded"
  tar -C "$layout" --exclude-from "$STATE/loaded" -c oci-layout index.json blobs | images import - >/dev/null
}

load_pause_image() {
  mkdir -p "$STATE/pause/bin" && cp "$(command -v busybox)" "$STATE/pause/bin/"
  for applet in sh sleep env cat wget; do ln -s busybox "$STATE/pause/bin/$applet"; done
  image_from localhost/pause:1 "$STATE/pause" --entrypoint '["/bin/sleep", "inf"]' --env PATH=/bin
  load localhost/pause:1
}

# Debian with Python, in place of the public image that a registry would give.
ensure_base_image() {
  builder inspect --type image $BASE_IMAGE >/dev/null 2>&1 && return
  local root; root=$(mktemp -d)
  mmdebstrap --quiet --variant=essential --include=apt,python3,python3-venv,ca-certificates bookworm "$root"
  image_from $BASE_IMAGE "$root" --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
}

# pip trusts the host's certificate authorities, as it must behind a company proxy.
build() {
  local name=$1 && shift
  ensure_base_image
  printf '[global]\ncert = /run/host-ca.crt\n' >"$STATE/pip.conf"
  builder build --layers --pull-never --network host --build-arg BASE=$BASE_IMAGE \
    --volume /etc/ssl/certs/ca-certificates.crt:/run/host-ca.crt:ro --volume "$STATE/pip.conf:/etc/pip.conf:ro" \
    --file "$ROOT/Containerfile" --tag "$name" "$@" "$ROOT"
  load "$name"
}
