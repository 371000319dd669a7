# An autoscaling cluster on AWS with spot workers. From the repository's root:
#   ray up cluster.yaml
#   ray dashboard cluster.yaml    # an SSH tunnel, the only way to the dashboard and the job server
# docs/clusters.md has the rest.
cluster_name: dygrace
max_workers: 12
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: rayproject/ray:2.61.0-py314-cpu
  container_name: dygrace

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m7a.xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200}
  spot:
    min_workers: 0
    max_workers: 12
    resources: {}
    node_config:
      InstanceType: m7a.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
      # Workers read the store and write the run, so they need a role with access to your bucket:
      # IamInstanceProfile: {Name: YOUR-PROFILE}

file_mounts:
  /home/ray/source/dygrace_ray: ./dygrace_ray
  /home/ray/source/pyproject.toml: ./pyproject.toml
  /home/ray/source/constraints.txt: ./jobs/constraints.txt
  /home/ray/source/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

# These replace Ray's defaults, which install a nightly build and open the dashboard on every interface.
setup_commands:
  # Pins this package's own libraries only. Newer versions of the rest would break the image's boto3 and pyOpenSSL.
  - pip install --constraint /home/ray/source/constraints.txt /home/ray/source
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_USAGE_STATS_REPORT_URL=off ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
