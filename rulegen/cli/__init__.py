"""The command line."""

import atexit
import gc

# Looking for cycles among modules, as they load and again at exit, is a fifth of a quick command.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
