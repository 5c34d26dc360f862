#include "suite/harness/pulse.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/atomic_file.hpp"
#include "base/host.hpp"
#include "suite/protocol.hpp"

namespace gpuspan::suite::pulse {
namespace {

using nlohmann::json;

std::atomic<int> own_rank{0};
std::atomic<int> rank_count{0};
std::atomic<uint64_t> ticks{0};
std::atomic<int> waits{0};

/// Made beforehand, since a signal handler may not allocate.
std::array<std::array<char, 80>, NSIG> last_words{};

void write_line(std::FILE* stream, const json& event) {
  std::fputs(encode_event(event).c_str(), stream);
  std::fflush(stream);
}

void beat() {
  write_line(stderr, {{"event", "pulse"},
                      {"rank", own_rank.load()},
                      {"ranks", rank_count.load()},
                      {"host", host_name()},
                      {"pid", getpid()},
                      {"ticks", ticks.load()},
                      {"waiting", waits > 0}});
}

void report_signal(int signal) {
  remove_unfinished_file();
  const std::string_view line = last_words[signal].data();
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  raise(signal);
}

void handle_fatal_signals() {
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM, SIGXCPU}) {
    auto& words = last_words[signal];
    words = {};
    encode_event({{"event", "signal"}, {"rank", own_rank.load()}, {"signal", signal}})
        .copy(words.data(), words.size() - 1);
    struct sigaction action{};
    action.sa_handler = report_signal;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

void start() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  identify(launcher_rank().value_or(0), 0);
  std::thread([] {
    for (;;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      beat();
    }
  }).detach();
}

void identify(int rank, int ranks) {
  own_rank = rank;
  rank_count = ranks;
  handle_fatal_signals();
  beat();
}

void tick() { ticks.fetch_add(1, std::memory_order_relaxed); }

Waiting::Waiting() { ++waits; }

Waiting::~Waiting() {
  tick();
  --waits;
}

void say(const json& event) { write_line(stdout, event); }

void say_failed(ExitStatus status, std::string_view message) {
  write_line(stderr,
             {{"event", "failed"}, {"rank", own_rank.load()}, {"status", status}, {"message", message}});
}

void say_exit() { write_line(stderr, {{"event", "exit"}, {"rank", own_rank.load()}}); }

}  // namespace gpuspan::suite::pulse
