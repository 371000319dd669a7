# For a cluster with Python 3.14 and Ray 2.61.0, but not this package's libraries. From the repository's root:
#   ray job submit --working-dir . --runtime-env jobs/runtime_env.yaml -- python jobs/run.py STORE --out RUN
# Clusters from cluster.yaml have them installed and do not need this file.
pip:
  packages:
    - "--constraint ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/jobs/constraints.txt"
    - "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"
config:
  setup_timeout_seconds: 1800
