"""What a pod runs. It is `evalrun bridge` without the time that the command line takes to load."""

import gc
import sys

# Imports make many objects and no garbage, so collecting meanwhile would only delay the first trial.
gc.disable()
from evalrun.bridge.pod import main  # noqa: E402

gc.freeze()
gc.enable()
sys.exit(main())
