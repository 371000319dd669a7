# A KubeRay job that starts its own cluster. Build the image from jobs/Dockerfile, push it, and put its name and
# your bucket below. Then: kubectl apply -f jobs/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: dygrace-run
spec:
  entrypoint: dygrace run s3://YOUR-BUCKET/store --out s3://YOUR-BUCKET/run
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # A retry resumes at the first unfinished snapshot.
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: YOUR-REGISTRY/dygrace-ray:0.1.0
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 12
        rayStartParams:
          disable-usage-stats: "true"
        template:
          spec:
            containers:
              - name: worker
                image: YOUR-REGISTRY/dygrace-ray:0.1.0
                resources:
                  requests: {cpu: "8", memory: 24Gi}
                  limits: {cpu: "8", memory: 24Gi}
