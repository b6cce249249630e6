"""Run the command line as ``python -m coquorum``."""

from coquorum._cli import main

if __name__ == "__main__":
    main(prog_name="coquorum")
