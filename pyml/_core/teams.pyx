"""How many threads a parallel region gets, when other programs want the cores too.

A region ends with a barrier, where the whole team spins for any member that the scheduler has set
aside. That costs milliseconds, which is ruinous for regions of microseconds. So once per window the
members report how long they have waited for a core, and the team gives up the cores that it did not
get. It asks for them again when the system has idle cores, after a pause that lengthens while the
answer stays the same.
"""

from cython.parallel cimport prange
from libc.math cimport ceil


cdef extern from "scheduler.h" nogil:
    double monotonic_seconds()
    double seconds_waited_for_core()
    int spare_cores()


cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #else
    #define omp_in_parallel() 0
    #endif
    typedef struct {
        int is_fixed, limit, widest, n_regions, was_crowded;
        double window_start, pause, pause_end, waited;
    } Team;
    static _Thread_local Team this_thread;
    """
    ctypedef struct Team:
        bint is_fixed  # the user chose the number of threads
        int limit  # 0 for none
        int widest  # of the regions in this window
        int n_regions
        bint was_crowded  # in the window before
        double window_start, pause, pause_end
        double waited  # by this thread, up to the last roll call

    Team this_thread
    bint omp_in_parallel()


cdef double WINDOW = 0.01  # a few time slices; a roll call takes a thousandth of it
cdef double TOLERATED_CORES = 0.3  # a member that shares its core waits half of the time
LONG_REGION = 0.1  # a stall of some time slices adds under a tenth to it
cdef double RELAPSE = 0.05  # enough windows to learn that a pause ended too soon
cdef double FIRST_PAUSE = 0.015  # a false alarm costs two windows
cdef double LAST_PAUSE = 1  # asking again wastes about two windows, or 2% of this


def adapt_teams(bint adapts):
    """Whether the regions that this thread opens from now on may get fewer threads than asked."""
    this_thread.is_fixed = not adapts


def next_team_size(int threads):
    """The size of the team for a region that opens now."""
    return team_size(threads)


cdef double now() noexcept nogil:
    return monotonic_seconds()


cdef int team_size(int threads) noexcept nogil:
    """For `num_threads=`: at most `threads`, and no more than have lately found a core."""
    cdef Team* team = &this_thread
    if threads <= 1 or team.is_fixed or omp_in_parallel():
        return threads
    cdef double waited, time = now()
    cdef bint was_limited = team.limit
    if time > team.window_start + WINDOW:
        waited = roll_call(max(1, team.widest))
        judge(team, time, waited, spare_cores())
        if was_limited and not team.limit:
            roll_call(threads)  # what the returning members waited before is not news
    if team.limit:
        threads = min(threads, team.limit)
    team.widest = max(team.widest, threads)
    team.n_regions += 1
    return threads


cdef double roll_call(int threads) noexcept nogil:
    """The seconds that the members have waited for a core since the last call, in all."""
    cdef double waited = 0, called = now()
    cdef int _member
    for _member in prange(threads, num_threads=threads, schedule="static", chunksize=1):
        waited += newly_waited(called)
    return waited


cdef double newly_waited(double called) noexcept nogil:
    cdef double before = this_thread.waited, total = seconds_waited_for_core()
    if total < 0:  # where the system keeps no count, lateness for this call is a lower bound
        return now() - called
    this_thread.waited = total
    return total - before


cdef void judge(Team* team, double time, double waited, int spare) noexcept nogil:
    """Set the limit from the window that ends at `time`, and open the next.

    `spare` counts the whole system's idle cores, which this process may not be allowed to use.
    """
    cdef double window = time - team.window_start
    cdef int lacking = <int>ceil(waited / window - TOLERATED_CORES)
    cdef bint has_short_regions = window < team.n_regions * LONG_REGION
    cdef bint is_crowded = lacking > 0 and has_short_regions
    # A fit with long regions has short ones too, which an overfull machine would stall again.
    cdef bint may_share = not has_short_regions and spare >= 0
    cdef bint is_relapse = time < team.pause_end + RELAPSE
    # One crowded window is no reason if the crowd has gone: any program may wake for a moment.
    if is_crowded and (spare < 0 or team.was_crowded or is_relapse):
        if not team.limit:
            team.pause = 4 * team.pause if is_relapse and spare >= 0 else FIRST_PAUSE
            team.pause = min(team.pause, LAST_PAUSE)
        team.limit = max(1, team.widest - lacking)
        team.pause_end = time + team.pause
    elif team.limit:
        if may_share or time > team.pause_end + (0 if spare > 0 else LAST_PAUSE):
            team.limit, team.pause_end = 0, time
    team.was_crowded = is_crowded
    team.window_start, team.widest, team.n_regions = time, 0, 0


cdef class SimulatedTeam:
    """The same rule on a clock and waits that the caller supplies, so that it can be tested."""

    cdef Team team
    cdef int threads

    def __init__(self, int threads):
        self.threads = threads

    def end_window(self, double time, double waited, int spare, int n_regions):
        """The size of the team in the next window."""
        self.team.widest, self.team.n_regions = self.team.limit or self.threads, n_regions
        judge(&self.team, time, waited, spare)
        return self.team.limit or self.threads
