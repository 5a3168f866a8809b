"""Home-made `print` lines: `Epoch [2/10] Step [40/500] loss=0.31`, `step 40 | loss 0.31`, tables.

It declares no line of its own, so the shared syntax reads all that recurs.
"""

from logbridge.syntax import ConsoleReader


class Generic(ConsoleReader):
    name = "console"
    priority = -70
    generic = True
