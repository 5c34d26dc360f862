#include "cli/interrupt.hpp"

#include <csignal>
#include <initializer_list>

#include "base/atomic_file.hpp"

namespace gpuspan::cli {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

}  // namespace

void defer_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // nohup asks for SIGHUP to be ignored.
    if (std::signal(signal, [](int number) { noted_signal = number; }) == SIG_IGN && signal == SIGHUP) {
      std::signal(signal, SIG_IGN);
    }
  }
  // A handler, unlike SIG_IGN, is not inherited by the programs that we start.
  std::signal(SIGPIPE, [](int /*number*/) {});
}

void clean_up_on_interrupt() {
  const auto clean_up = [](int number) {
    remove_unfinished_file();
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, clean_up) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool is_interrupted() { return noted_signal != 0; }

void end_if_interrupted() {
  if (!is_interrupted()) return;
  std::signal(noted_signal, SIG_DFL);
  std::raise(noted_signal);
}

}  // namespace gpuspan::cli
