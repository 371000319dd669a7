# From the repository's root: docker build -f jobs/Dockerfile -t YOUR-REGISTRY/dygrace-ray:0.1.0 .
FROM rayproject/ray:2.61.0-py314-cpu
COPY --chown=ray pyproject.toml jobs/constraints.txt README.md /tmp/source/
COPY --chown=ray dygrace_ray /tmp/source/dygrace_ray
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt /tmp/source
