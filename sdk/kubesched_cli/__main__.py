import sys

from kubesched_cli.main import main

sys.exit(main())
