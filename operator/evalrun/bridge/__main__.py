"""What a pod runs. It is `evalrun bridge` without the time that the command line takes to load."""

import gc
import signal
import sys

# A container's first process drops a SIGTERM that has no handler yet. Blocked, it waits for one.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
# Imports make many objects and no garbage, so collecting meanwhile would only delay the first trial.
gc.disable()
from evalrun.bridge.pod import main  # noqa: E402

gc.freeze()
gc.enable()
sys.exit(main())
