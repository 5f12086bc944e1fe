# The chart's values on the test cluster. Requests are tiny, so that 250 pods fit on two cores.
image: {repository: localhost/evalrun, tag: dev}
resources:
  requests: {cpu: 200m}
runs:
  bridgeResources:
    requests: {cpu: 1m, memory: 8Mi}
  sidecarResources:
    requests: {cpu: 1m, memory: 8Mi}
