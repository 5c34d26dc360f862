/* Uses regions from C, then ends in the way that its argument names: return, fork or kill. */

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpuspan.h"

static void* make_regions(void* name) {
  for (int i = 0; i < 20000; ++i) {
    gpuspan_begin(name);
    gpuspan_end();
  }
  return NULL;
}

int main(int argc, char** argv) {
  gpuspan_init();
  gpuspan_end();
  gpuspan_begin("outer");
  pthread_t thread;
  pthread_create(&thread, NULL, make_regions, "other thread");
  make_regions("inner");
  pthread_join(thread, NULL);
  gpuspan_pause();
  make_regions("paused");
  gpuspan_resume();
  gpuspan_end();

  if (strcmp(argv[argc - 1], "fork") == 0 && fork() == 0) {
    make_regions("child");
    return 0;
  }
  wait(NULL);
  if (strcmp(argv[argc - 1], "kill") == 0) {
    gpuspan_flush();
    raise(SIGKILL);
  }
  return 42;
}
