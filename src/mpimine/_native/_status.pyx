"""What the process is doing, kept where a thread and a signal handler can tell it without Python.

Kernels hold Python's lock, some for minutes. So the thread that prints progress and the handlers of
signals are plain C. They read these variables without a lock, since a torn value only garbles one
line. progress.py and `_mpi/checkpoints.py` are the callers.
"""

from libc.signal cimport SIG_DFL, SIG_IGN, raise_, sig_atomic_t, signal
from libc.stdio cimport snprintf
from libc.string cimport memset, strlen, strncpy
from posix.signal cimport SA_RESTART, SIG_SETMASK, sigaction, sigaction_t, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport close, pipe, write


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_attr_t:
        pass
    int pthread_attr_init(pthread_attr_t*)
    int pthread_attr_setstacksize(pthread_attr_t*, size_t)
    int pthread_attr_destroy(pthread_attr_t*)
    int pthread_create(pthread_t*, pthread_attr_t*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_sigmask(int, sigset_t*, sigset_t*)

cdef extern from "<poll.h>" nogil:
    struct pollfd:
        int fd
        short events
    int POLLIN
    int poll(pollfd*, int, int milliseconds)

cdef enum:
    STDERR = 2
    LABEL_BYTES = 96
    LINE_BYTES = 256
    OUTCOME_BYTES = 4096
    BAR_CELLS = 20
    BAR_LINE_CELLS = 79  # a line that is drawn in place is padded to cover the last one
    SIGNALS = 65
    NAME_BYTES = 16
    SHORT_SECONDS = 2
    TICK_MILLISECONDS = 200
    STACK_BYTES = 1 << 19  # the default of 8 MB would count against a `ulimit`

cdef char label[LABEL_BYTES]
cdef double share = -1  # of the work that is being counted; negative if none is
cdef double unit_start = 0, unit_width = 0  # the part of that work that a kernel is doing
cdef double timed_share = 0, timed_at = 0  # the point from which the rate is measured
cdef double job_started = 0, phase_started = 0, next_line_at = 0
cdef double first_interval = 0, later_interval = 0
cdef bint shows_bar = False, is_in_place = False

cdef pthread_t printer
cdef int stop_pipe[2]
cdef bint is_printing = False

cdef char speaker_text[LABEL_BYTES]
cdef char outcome_text[OUTCOME_BYTES]
cdef char signal_names[SIGNALS][NAME_BYTES]
cdef int delay_milliseconds = 0
cdef sigaction_t earlier_actions[SIGNALS]
cdef sig_atomic_t deferred = 0


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef void report_progress(double done, double total) noexcept nogil:
    global share
    if unit_width > 0 and total > 0:
        share = unit_start + unit_width * done / total


def set_label(str text, bint is_new_phase):
    """Name the work."""
    global phase_started
    strncpy(label, text.encode(), LABEL_BYTES - 1)
    if is_new_phase:
        phase_started = now()


def set_share(double done, double width, double untimed):
    """The shares that are done (or -1), that are under way, and that came before `start_timing`."""
    global share, unit_start, unit_width, timed_share
    share, unit_start, unit_width, timed_share = done, done, width, untimed


def start_timing():
    """Judge the time left by the rate from now on."""
    global timed_at
    timed_at = now()


def restart(double age, bint has_bar, double first_seconds, double later_seconds):
    """Set the job's clock, and the seconds to a phase's first line and between its later ones."""
    global job_started, phase_started, shows_bar, first_interval, later_interval
    job_started = phase_started = now() - age
    shows_bar, first_interval, later_interval = has_bar, first_seconds, later_seconds
    mark_printed()


def mark_printed():
    """Put the next line off, since the caller has just printed one."""
    global next_line_at
    next_line_at = now() + first_interval


cdef void spell_seconds(char* out, double seconds) noexcept nogil:
    cdef long whole = <long>min(seconds + 0.5, 1e9)
    if whole < 120:
        snprintf(out, NAME_BYTES * 2, "%ld s", whole)
    elif whole < 7200:
        snprintf(out, NAME_BYTES * 2, "%ld min", (whole + 30) // 60)
    else:
        snprintf(out, NAME_BYTES * 2, "%ld h %ld min", whole // 3600, whole % 3600 // 60)


cdef int percent(double done) noexcept nogil:
    return min(<int>(100 * done + 1e-9), 99)


cdef void spell_line(char* out, bint is_timed) noexcept nogil:
    cdef char bar[BAR_CELLS + 4]
    cdef char time[NAME_BYTES * 2]
    cdef double done = share, moment = now()
    cdef int at = 0
    if is_timed:
        at = snprintf(out, LINE_BYTES, "[%7.2f s] ", moment - job_started)
    # A short loop among many says nothing of a long phase.
    if done < 0 or moment - timed_at < min(SHORT_SECONDS, (moment - phase_started) / 2):
        spell_seconds(time, moment - phase_started)
        snprintf(out + at, LINE_BYTES - at, "%s: working, for %s so far", label, time)
        return
    bar[0] = 0
    if shows_bar:
        snprintf(bar, sizeof(bar), "[%*s] ", <int>BAR_CELLS, b"")
        memset(bar + 1, c"#", percent(done) * BAR_CELLS // 100)
    at += snprintf(out + at, LINE_BYTES - at, "%s: %s%d%%", label, bar, percent(done))
    if done > timed_share:
        spell_seconds(time, max((moment - timed_at) * (1 - done) / (done - timed_share), 1))
        snprintf(out + at, LINE_BYTES - at, ", about %s left", time)
    else:
        spell_seconds(time, moment - timed_at)
        snprintf(out + at, LINE_BYTES - at, ", time left not yet known after %s", time)


def line(bint is_timed):
    """The state as one line, which starts with the job's age if `is_timed`."""
    cdef char text[LINE_BYTES]
    spell_line(text, is_timed)
    return text.decode(errors="replace")


cdef void* print_lines(void* unused) noexcept nogil:
    global next_line_at
    cdef char text[LINE_BYTES]
    cdef char framed[LINE_BYTES + 2]
    cdef pollfd stop
    stop.fd, stop.events = stop_pipe[0], POLLIN
    while poll(&stop, 1, TICK_MILLISECONDS) <= 0:
        if is_in_place:
            spell_line(text, False)
            snprintf(framed, sizeof(framed), "\r%-*s", <int>BAR_LINE_CELLS, text)
        elif now() >= next_line_at:
            next_line_at = now() + later_interval
            spell_line(text, True)
            snprintf(framed, sizeof(framed), "%s\n", text)
        else:
            continue
        if write(STDERR, framed, strlen(framed)) < 0:
            break
    return NULL


def start_printing(bint in_place):
    """Start the thread that prints to stderr. A process that may start no thread goes without."""
    global is_printing, is_in_place
    cdef pthread_attr_t attributes
    cdef sigset_t every, earlier
    if is_printing or pipe(stop_pipe):
        return
    is_in_place = in_place
    pthread_attr_init(&attributes)
    pthread_attr_setstacksize(&attributes, STACK_BYTES)
    sigfillset(&every)  # the thread inherits this mask, and so leaves all signals to the others
    pthread_sigmask(SIG_SETMASK, &every, &earlier)
    is_printing = pthread_create(&printer, &attributes, print_lines, NULL) == 0
    pthread_sigmask(SIG_SETMASK, &earlier, NULL)
    pthread_attr_destroy(&attributes)
    if not is_printing:
        close(stop_pipe[0])
        close(stop_pipe[1])


def stop_printing():
    """End that thread."""
    global is_printing
    if is_printing:
        is_printing = False
        # A byte, since a forked child may hold the pipe open.
        if write(stop_pipe[1], b"x", 1) == 1:
            with nogil:
                pthread_join(printer, NULL)
        close(stop_pipe[0])
        close(stop_pipe[1])


def set_last_words(str speaker, str outcome, double delay_seconds):
    """Who says that it was stopped, what it adds, and how long it first waits to be killed."""
    global delay_milliseconds
    strncpy(speaker_text, speaker.encode(), LABEL_BYTES - 1)
    strncpy(outcome_text, outcome.encode(errors="backslashreplace"), OUTCOME_BYTES - 1)
    delay_milliseconds = <int>(1000 * delay_seconds)


cdef void spell_last_words(char* out, size_t size, const char* name) noexcept nogil:
    cdef char place[LINE_BYTES]
    place[0] = 0
    if label[0] and share >= 0:
        snprintf(place, LINE_BYTES, " in `%s`, at %d%%", label, percent(share))
    elif label[0]:
        snprintf(place, LINE_BYTES, " in `%s`", label)
    snprintf(out, size, "%s: stopped by %s%s. %s\n", speaker_text, name, place, outcome_text)


def last_words(str name):
    """What the process says if the signal of this name stops it."""
    cdef char text[OUTCOME_BYTES + 2 * LINE_BYTES]
    spell_last_words(text, sizeof(text), name.encode())
    return text.decode(errors="replace").rstrip()


cdef void speak_and_die(int number) noexcept nogil:
    cdef char text[OUTCOME_BYTES + 2 * LINE_BYTES]
    poll(NULL, 0, delay_milliseconds)
    spell_last_words(text, sizeof(text), signal_names[number])
    if write(STDERR, text, strlen(text)) > 0:
        poll(NULL, 0, TICK_MILLISECONDS)  # a launcher drops what it hasn't passed on yet
    signal(number, SIG_DFL)
    raise_(number)


cdef void handle(int number, void (*handler)(int) noexcept nogil) noexcept:
    cdef sigaction_t action
    memset(&action, 0, sizeof(action))
    action.sa_handler, action.sa_flags = handler, SA_RESTART
    sigfillset(&action.sa_mask)
    sigaction(number, &action, NULL)


def speak_on(int number, str name):
    """Let this signal still kill the process, but after its last words."""
    strncpy(signal_names[number], name.encode(), NAME_BYTES - 1)
    handle(number, speak_and_die)


cdef void remember(int number) noexcept nogil:
    global deferred
    deferred = number


cdef bint is_signalled() noexcept nogil:
    return deferred != 0


def defer(int number):
    """Only remember this signal, until `stop_deferring`. One that is ignored stays so."""
    sigaction(number, NULL, &earlier_actions[number])
    if <void*>earlier_actions[number].sa_handler != <void*>SIG_IGN:
        handle(number, remember)


def stop_deferring(int number):
    """Give the signal back to its earlier handler."""
    sigaction(number, &earlier_actions[number], NULL)


def take_deferred():
    """The signal that has come since the last call, or 0."""
    global deferred
    cdef int number = deferred
    if number:
        deferred = 0
    return number
