"""What the installed hooks run: `python -P -m gcontext.checks.hook NAME`. They outlive upgrades, so keep that form."""

import sys

from gcontext.errors import GcontextError
from gcontext.githooks.running import main

if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:]))
    except GcontextError as error:
        sys.exit(f"gcontext: {error}")
