# An autoscaling Ray cluster for KubeRay 1.6 or newer. Push the image of infra/Dockerfile, put its
# name in both `image` keys, then: kubectl apply -f infra/kuberay.yaml
# KubeRay generates the token. Nothing is exposed: reach the job server by `kubectl port-forward`.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: spgrow-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spgrow
spec:
  podSelector:
    matchLabels:
      ray.io/cluster: spgrow
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              ray.io/cluster: spgrow
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: spgrow
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2 # it reports a trial that no worker could hold, so spgrow can refuse the study
    idleTimeoutSeconds: 120
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # the driver runs here, and trials do not
      node-ip-address: $POD_IP
    template:
      spec:
        restartPolicy: Never
        securityContext:
          runAsNonRoot: true
          fsGroup: 1000
        containers:
          - name: head
            image: spgrow:local
            env:
              - name: POD_IP
                valueFrom:
                  fieldRef:
                    fieldPath: status.podIP
              # Without this secret, runs are tracked in mlflow.db on the volume.
              - name: MLFLOW_TRACKING_URI
                valueFrom:
                  secretKeyRef:
                    name: spgrow-mlflow
                    key: uri
                    optional: true
            resources:
              requests: { cpu: "2", memory: 8Gi }
              limits: { cpu: "2", memory: 8Gi }
            volumeMounts:
              - name: runs
                mountPath: /data
        volumes:
          - name: runs
            persistentVolumeClaim:
              claimName: spgrow-runs
  workerGroupSpecs:
    - groupName: trials
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams:
        node-ip-address: $POD_IP
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
          containers:
            - name: worker
              image: spgrow:local
              env:
                - name: POD_IP
                  valueFrom:
                    fieldRef:
                      fieldPath: status.podIP
              resources:
                requests: { cpu: "4", memory: 8Gi }
                limits: { cpu: "4", memory: 8Gi }
