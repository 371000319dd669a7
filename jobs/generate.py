"""`dygrace generate` as a Ray job. It takes the same options."""

import sys

from dygrace_ray.cli.main import main

main(["generate", *sys.argv[1:]])
