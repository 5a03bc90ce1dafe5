"""``python -m hproto``."""

from hproto.cli import main

raise SystemExit(main())
