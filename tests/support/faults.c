// Preloaded into the program, to give it the troubles of a real machine. Each is switched on by a
// variable FAULT_*; support/faults.py lists them.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int names(const char* variable, const char* path) {
  const char* wanted = getenv(variable);
  const char* slash = strrchr(path, '/');
  return wanted != NULL && strcmp(slash != NULL ? slash + 1 : path, wanted) == 0;
}

static void before_change(void) {
  static atomic_int changes;
  const char* last = getenv("FAULT_KILL_AT");
  if (last != NULL && ++changes >= atoi(last)) kill(0, SIGKILL);
}

#define CHANGE(type, name, parameters, arguments) \
  type name parameters {                          \
    before_change();                              \
    return REAL(name) arguments;                  \
  }

CHANGE(int, rename, (const char* from, const char* to), (from, to))
CHANGE(int, renameat2, (int a, const char* from, int b, const char* to, unsigned flags),
       (a, from, b, to, flags))
CHANGE(int, remove, (const char* path), (path))
CHANGE(int, unlink, (const char* path), (path))
CHANGE(int, unlinkat, (int folder, const char* path, int flags), (folder, path, flags))
CHANGE(int, mkdir, (const char* path, mode_t mode), (path, mode))
CHANGE(int, fsync, (int file), (file))
CHANGE(int, fallocate, (int file, int mode, off_t at, off_t size), (file, mode, at, size))

// A run of writes to one file counts once: each leaves it as unfinished as the one before.
ssize_t pwrite(int file, const void* data, size_t size, off_t at) {
  static atomic_int last_written;
  if (atomic_exchange(&last_written, file) != file) before_change();
  return REAL(pwrite)(file, data, size, at);
}

static int open_with_faults(const char* path, int flags, mode_t mode) {
  if (flags & O_CREAT) before_change();
  if (names("FAULT_ABORT", path)) abort();
  if (names("FAULT_DIE", path)) raise(SIGKILL);
  for (volatile int spin = names("FAULT_HANG", path); spin;) continue;
  return REAL(open64)(path, flags, mode);
}

#define OPEN(name)                                                             \
  int name(const char* path, int flags, ...) {                                 \
    va_list rest;                                                              \
    va_start(rest, flags);                                                     \
    const int creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE; \
    const mode_t mode = creates ? va_arg(rest, mode_t) : 0;                    \
    va_end(rest);                                                              \
    return open_with_faults(path, flags, mode);                                \
  }

OPEN(open)
OPEN(open64)

static FILE* open_stream(const char* path, const char* mode) {
  char mock[4096];
  const char* root = getenv("FAULT_ROOT");
  if (root != NULL) snprintf(mock, sizeof mock, "%s%s", root, path);
  return REAL(fopen64)(root != NULL && access(mock, R_OK) == 0 ? mock : path, mode);
}

FILE* fopen(const char* path, const char* mode) { return open_stream(path, mode); }
FILE* fopen64(const char* path, const char* mode) { return open_stream(path, mode); }

int flock(int file, int operation) {
  if (getenv("FAULT_NO_LOCKS") == NULL) return REAL(flock)(file, operation);
  errno = ENOLCK;
  return -1;
}

int statvfs(const char* path, struct statvfs* disk) {
  const int result = REAL(statvfs)(path, disk);
  if (getenv("FAULT_NO_SIZE") != NULL) disk->f_blocks = disk->f_bfree = disk->f_bavail = 0;
  return result;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* how, void* (*body)(void*), void* data) {
  static atomic_int started;
  const char* most = getenv("FAULT_THREADS");
  if (most != NULL && ++started > atoi(most)) return EAGAIN;
  return REAL(pthread_create)(thread, how, body, data);
}

// The peak that wait4() reports would include that of the Python which started the program.
void _exit(int code) {
  FILE* status = getenv("FAULT_PEAK") != NULL ? fopen("/proc/self/status", "r") : NULL;
  for (char line[256]; status != NULL && fgets(line, sizeof line, status) != NULL;) {
    if (strncmp(line, "VmHWM", 5) == 0) fputs(line, stderr);
  }
  REAL(_exit)(code);
  abort();
}

// Only where it is needed, as it changes where the loader looks for the other libraries.
#ifdef WITHOUT
void* dlopen(const char* name, int flags) {
  return REAL(dlopen)(name != NULL && strstr(name, WITHOUT) ? "lib" WITHOUT ".so.absent" : name, flags);
}
#endif
