"""Running work on batches of sources, in order, on threads, processes or any executor.

Nothing is forecast from names or sizes. The caller starts on the sources itself, and times them.
Each later batch has as many as would, at the latest pace, last a hundredth of a second, or a
seventh in another process. A batch that runs over its time or its bytes stops, and the rest is
handed out again. Threads take over if each source is slow enough to leave the GIL free, and
processes if the sources that are left would repay their start.
"""

from lbpcore._scheduling.budget import Budget
from lbpcore._scheduling.pages import map_pages
from lbpcore._scheduling.queue import Deferred, Reuse, ordered_map, working_folder
from lbpcore._scheduling.workers import Schedule
