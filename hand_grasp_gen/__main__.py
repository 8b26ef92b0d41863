"""`python -m hand_grasp_gen`, which is also how `accelerate launch -m` and `torchrun -m` start a command."""

import sys

from hand_grasp_gen.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
