# Four shards. A pod that is evicted or killed is replaced by one that resumes its folder.
apiVersion: batch/v1
kind: Job
metadata:
  name: tlafuzz-shards
spec:
  completionMode: Indexed
  completions: 4 # Also the N of --shard, below.
  parallelism: 4
  backoffLimitPerIndex: 3
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      - action: FailJob # A bad config or spec.
        onExitCodes: { operator: In, values: [2] }
      - action: FailIndex # Too little was tested, which another try would not change. The merge names it.
        onExitCodes: { operator: In, values: [3] }
  template:
    spec:
      restartPolicy: Never
      # Time to finish the trace or the files in hand after SIGTERM.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: campaigns
          persistentVolumeClaim: { claimName: tlafuzz }
      containers:
        - name: tlafuzz
          image: tlafuzz:0.1.0 # Your build of deploy/Dockerfile, with your config, spec and service added.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          envFrom:
            - configMapRef: { name: tlafuzz } # NIGHT and SEED, which `run` sets.
          volumeMounts:
            - { name: campaigns, mountPath: /campaigns }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          command: [tini, --, bash, -c]
          args:
            - |
              out=/campaigns/$NIGHT/shard-$JOB_COMPLETION_INDEX
              tlafuzz fuzz -c specs/shop/tlafuzz.toml --seed "$SEED" --time 8h \
                --shard "$JOB_COMPLETION_INDEX/4" --out "$out" --resume &
              fuzzer=$!
              # An evicted shard saves its work and then fails, so that it is run again.
              trap 'kill "$fuzzer"; wait; exit 143' TERM
              wait "$fuzzer"
              status=$?
              # Findings are the merge's to report.
              [ "$status" = 1 ] || exit "$status"
