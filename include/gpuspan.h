#ifndef GPUSPAN_H
#define GPUSPAN_H

/* Named regions for gpuspan's trace. Link with -lgpuspan.
 *
 * Recording is on when GPUSPAN_TRACE_DIR names a folder, which gets one file for each process. Every call
 * is thread-safe, and none fails, throws or ends the program. */

#ifdef __cplusplus
extern "C" {
#endif

/* Starts recording, if the environment asks for it. Later calls do nothing. */
void gpuspan_init(void);

/* Opens a region on this thread. Regions nest. The name is copied. */
void gpuspan_begin(const char* name);

/* Closes this thread's innermost region. */
void gpuspan_end(void);

/* Pause and resume recording in the whole process. In an MPI job, do so on every rank, with no message
 * in flight. A region is recorded if recording was on when it opened. */
void gpuspan_pause(void);
void gpuspan_resume(void);

/* Writes out everything that has ended. This also happens twice a second, and at exit. */
void gpuspan_flush(void);

#ifdef __cplusplus
}

namespace gpuspan {

/* A region that lasts as long as this object. */
class Region {
 public:
  explicit Region(const char* name) { gpuspan_begin(name); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { gpuspan_end(); }
};

}  // namespace gpuspan
#endif

#endif
