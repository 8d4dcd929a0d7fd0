# For when tlafuzz-shards has ended, well or not. It fails on a failing finding, and on a night that is not whole.
apiVersion: batch/v1
kind: Job
metadata:
  name: tlafuzz-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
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
            - exec tlafuzz merge "/campaigns/$NIGHT"/shard-* --out "/campaigns/$NIGHT/merged"
