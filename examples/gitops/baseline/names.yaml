nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: EvalRun, path: spec/source/configMap/name}
      - {kind: EvalRun, path: metadata/name}
      - {kind: EvalRun, path: spec/baseline/runRef/name}
