import sys

from lbpcore._cli import main

sys.exit(main())
