from dygrace_ray.cli.main import main

main()
