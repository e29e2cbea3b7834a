import sys

from tablefeed.cli.main import main

sys.exit(main())
