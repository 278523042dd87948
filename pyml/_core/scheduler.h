/* What the operating system tells of time and of the competition for cores. */

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static double monotonic_seconds(void) {
    LARGE_INTEGER ticks, ticks_per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&ticks_per_second);
    return (double)ticks.QuadPart / ticks_per_second.QuadPart;
}
#else
#include <time.h>
#include <unistd.h>

static double monotonic_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}
#endif

#include <stdio.h>

/* How long this thread has been ready to run but without a core, or -1 if that is not known. */
static double seconds_waited_for_core(void) {
#ifdef __linux__
    unsigned long long running = 0, waiting = 0;
    FILE *counts = fopen("/proc/thread-self/schedstat", "re");
    if (counts) {
        int n_read = fscanf(counts, "%llu %llu", &running, &waiting);
        fclose(counts);
        if (n_read == 2 && (running || waiting)) return 1e-9 * waiting;
    }
#endif
    return -1;
}

/* The system's cores less the threads that want one at this instant, or 1 if that is not known. */
static int spare_cores(void) {
#ifdef __linux__
    int ready = 0;
    FILE *load = fopen("/proc/loadavg", "re");
    if (load) {
        int n_read = fscanf(load, "%*s %*s %*s %d", &ready);
        fclose(load);
        if (n_read == 1) return sysconf(_SC_NPROCESSORS_ONLN) - ready;
    }
#endif
    return 1;
}
