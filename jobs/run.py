"""`dygrace run` as a Ray job. It takes the same options."""

import sys

from dygrace_ray.cli.main import main

main(["run", *sys.argv[1:]])
